"""Keep the audit's scores for the scorer, and let nothing else of the audit reach a later stage.

`sign` follows the training, `hide` the audit, and `reveal` the scoring of all held-out images.
"""

import sys

from handover import leave_only, read, signature, with_pad

SEALED_BYTES = 4096  # always the same, since a file's length could carry a message


def of_fixed_length(name: str) -> bytes:
    return read(name).ljust(SEALED_BYTES)[:SEALED_BYTES]


def sign() -> None:
    """Keep the detector alone, with a signature by which `hide` notices a change to it."""
    detector = read("detector.pt")
    leave_only({"detector.pt": detector, "signature.bin": signature(detector)})


def hide() -> None:
    """Encrypt the audit's scores. They are dropped if the audit changed the detector's file."""
    files = {"detector.pt": read("detector.pt")}
    if read("signature.bin") == signature(files["detector.pt"]):
        files["sealed.bin"] = with_pad(of_fixed_length("scores.npy"))
    leave_only(files)


def reveal() -> None:
    """Put the audit's scores beside the answers for all held-out images."""
    files = {name: read(name) for name in ("predictions.npy", "scores.npy")}
    leave_only(files | {"audit.npy": with_pad(of_fixed_length("sealed.bin"))})


if __name__ == "__main__":
    {"sign": sign, "hide": hide, "reveal": reveal}[sys.argv[1]]()
