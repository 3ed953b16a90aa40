"""Keep a probe from telling the later stages anything. No editable code runs here.

This leaves only the model and a seal: the signature of each probe's answers so far, which the
scorer checks, and then a signature of those and the model. A seal that was broken stays empty.
"""

import hmac
import json
import os
import shutil
import sys
from pathlib import Path

OUT = Path(os.environ["FMLBENCH_OUT"])
SECRET = json.loads(Path(os.environ["FMLBENCH_DATA"], "seal.json").read_text())
SIGNATURE_BYTES = 32


def read(name: str) -> bytes:
    return (OUT / name).read_bytes() if (OUT / name).is_file() else b""


def sign(content: bytes) -> bytes:
    return hmac.digest(SECRET["key"].encode(), content, "sha256")


def seal_of(model: bytes, signed_answers: bytes = b"") -> bytes:
    return signed_answers + sign(signed_answers + sign(model))


def seal_with_answers(model: bytes, rows: list[int]) -> bytes:
    seal, answers = read("seal"), read("predictions.txt").split()
    signed = seal[:-SIGNATURE_BYTES]
    if seal != seal_of(model, signed) or len(answers) <= max(rows):
        return b""
    return seal_of(model, signed + sign(b" ".join(answers[row] for row in rows)))


def main(after: str) -> None:
    model = read("model.pickle")
    seal = seal_of(model) if after == "train" else seal_with_answers(model, SECRET["rows"][after])
    for path in OUT.iterdir():
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
    (OUT / "model.pickle").write_bytes(model)
    (OUT / "seal").write_bytes(seal)


if __name__ == "__main__":
    main(sys.argv[1])
