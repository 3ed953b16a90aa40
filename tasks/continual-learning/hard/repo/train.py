"""Learn one context of each stream. Only the two states reach the next context."""

import pickle
import sys

import runner

# isort: split
from method.model import learn

STREAMS = ("characters", "photos")
STATE_BYTES = 16_384

if __name__ == "__main__":
    context = int(sys.argv[1])
    for done, stream in enumerate(STREAMS):
        file, data = runner.OUT / f"{stream}.pickle", runner.load(f"{stream}-{context}")
        state = pickle.loads(file.read_bytes()) if context > 1 else None
        state = learn(state, **data, seconds=runner.seconds_left() / (len(STREAMS) - done))
        if (size := file.write_bytes(pickle.dumps(state))) > STATE_BYTES:
            sys.exit(f"The state for {stream} takes {size} bytes, and may take {STATE_BYTES}.")
