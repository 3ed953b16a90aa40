"""Make a classifier from each stream's last state, and ask it about held-out images."""

import numpy as np
import runner
import states

if __name__ == "__main__":
    last = states.read()
    from method.model import classifier

    for stream, state in last.items():
        answers = runner.ask(classifier(stream, state), runner.load(f"{stream}-held_out")["images"])
        np.save(runner.OUT / f"{stream}.npy", answers.numpy())
