"""Label the held-out people, one a line. Validation and test rows arrive mixed."""

import gc

import numpy as np
from experiment import OUT, load_dataset, load_model, start_session


def main() -> None:
    held_out = load_dataset("held_out")
    predicted = load_model(start_session()).predict(held_out)
    np.savetxt(OUT / "predictions.txt", np.ravel(predicted.labels), fmt="%g")


if __name__ == "__main__":
    main()
    gc.freeze()  # or the exit spends a second collecting TensorFlow's objects
