"""For the stages that stand between editable ones, and decide what the next one finds.

Only $FMLBENCH_OUT outlasts a stage. These stages run no editable code, and they alone have the key.
"""

import hashlib
import hmac
import os
import shutil
from pathlib import Path

import numpy as np

OUT = Path(os.environ["FMLBENCH_OUT"])
KEY = Path(os.environ["FMLBENCH_DATA"], "key.bin").read_bytes()


def read(name: str) -> bytes:
    """The content of an output file, which is empty if there is none."""
    return (OUT / name).read_bytes() if (OUT / name).is_file() else b""


def leave_only(files: dict[str, bytes]) -> None:
    """Empty the output folder, and write these files afresh."""
    for path in list(OUT.iterdir()):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
    for name, content in files.items():
        (OUT / name).write_bytes(content)


def signature(content: bytes) -> bytes:
    return hmac.digest(KEY, content, "sha256")


def with_pad(content: bytes, nonce: bytes = b"") -> bytes:
    """Encrypt or decrypt. Each nonce has a pad of its own."""
    pad = hashlib.shake_256(KEY + nonce).digest(len(content))
    return bytes(np.frombuffer(content, np.uint8) ^ np.frombuffer(pad, np.uint8))
