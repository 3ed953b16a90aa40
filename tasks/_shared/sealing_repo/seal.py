"""Add one model's answers to the earlier ones, and leave nothing that the next model can read.

Only $FMLBENCH_OUT outlasts a model's stages. This stage, which runs no editable code and alone has
the key, empties it but for the answers so far, encrypted. After the last model they are left open.
"""

import hashlib
import io
import os
import shutil
import sys
from pathlib import Path

import numpy as np

OUT = Path(os.environ["FMLBENCH_OUT"])
KEY = Path(os.environ["FMLBENCH_DATA"], "key.bin").read_bytes()
MODELS = 4


def with_pad(content: bytes, number: int) -> bytes:
    """Encrypt or decrypt. Each model has its own pad, so text put in the file does not survive."""
    pad = hashlib.shake_256(KEY + bytes([number])).digest(len(content))
    return bytes(np.frombuffer(content, np.uint8) ^ np.frombuffer(pad, np.uint8))


def main(number: int) -> None:
    earlier = []
    if number > 1:
        earlier = np.load(io.BytesIO(with_pad((OUT / "sealed.bin").read_bytes(), number - 1)))
    logits = io.BytesIO()
    np.save(logits, np.stack([*earlier, np.load(OUT / "answers.npy")]))

    for path in list(OUT.iterdir()):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
    if number < MODELS:
        (OUT / "sealed.bin").write_bytes(with_pad(logits.getvalue(), number))
    else:
        (OUT / "logits.npy").write_bytes(logits.getvalue())


if __name__ == "__main__":
    main(int(sys.argv[1]))
