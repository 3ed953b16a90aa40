"""Learn one context of each stream. Only the two states reach the next context."""

import sys

import runner
import states

if __name__ == "__main__":
    earlier = states.read()
    from method.model import learn

    for stream, state in earlier.items():
        data = runner.load(f"{stream}-{sys.argv[1]}")
        states.write(stream, learn(stream, state, **data, seconds=runner.seconds_left()))
