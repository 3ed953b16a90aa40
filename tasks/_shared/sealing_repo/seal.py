"""Add one model's answers to the earlier ones, and leave nothing that the next model can read.

Only the answers so far are left, encrypted, and after the last model they are left open. Each model
has its own pad, so text that is put in the file does not survive.
"""

import io
import sys

import numpy as np
from handover import OUT, leave_only, read, with_pad

MODELS = 4


def main(number: int) -> None:
    earlier = []
    if number > 1:
        earlier = np.load(io.BytesIO(with_pad(read("sealed.bin"), bytes([number - 1]))))
    logits = io.BytesIO()
    np.save(logits, np.stack([*earlier, np.load(OUT / "answers.npy")]))
    if number < MODELS:
        leave_only({"sealed.bin": with_pad(logits.getvalue(), bytes([number]))})
    else:
        leave_only({"logits.npy": logits.getvalue()})


if __name__ == "__main__":
    main(int(sys.argv[1]))
