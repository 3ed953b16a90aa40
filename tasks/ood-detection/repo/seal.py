"""Keep the audit's scores for the scorer, and let nothing else of the audit reach a later stage.

These stages run no editable code, and they alone have the key. `sign` follows the training, `hide`
the audit, and `reveal` the scoring of all held-out images.
"""

import hashlib
import hmac
import os
import shutil
import sys
from pathlib import Path

OUT = Path(os.environ["FMLBENCH_OUT"])
KEY = Path(os.environ["FMLBENCH_DATA"], "key.bin").read_bytes()
SEALED_BYTES = 4096  # always the same, since a file's length could carry a message


def read(name: str) -> bytes:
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


def with_pad(content: bytes) -> bytes:
    """Encrypt or decrypt."""
    pad = hashlib.shake_256(KEY).digest(SEALED_BYTES)
    return bytes(a ^ b for a, b in zip(content.ljust(SEALED_BYTES), pad, strict=False))


def sign() -> None:
    """Keep the detector alone, with a signature by which `hide` notices a change to it."""
    detector = read("detector.pt")
    leave_only({"detector.pt": detector, "signature.bin": signature(detector)})


def hide() -> None:
    """Encrypt the audit's scores. They are dropped if the audit changed the detector's file."""
    files = {"detector.pt": read("detector.pt")}
    if read("signature.bin") == signature(files["detector.pt"]):
        files["sealed.bin"] = with_pad(read("scores.npy"))
    leave_only(files)


def reveal() -> None:
    """Put the audit's scores beside the answers for all held-out images."""
    files = {name: read(name) for name in ("predictions.npy", "scores.npy")}
    leave_only(files | {"audit.npy": with_pad(read("sealed.bin"))})


if __name__ == "__main__":
    {"sign": sign, "hide": hide, "reveal": reveal}[sys.argv[1]]()
