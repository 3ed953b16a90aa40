"""Carry arrays past editable code, which can neither read them nor change them unnoticed.

Only $FMLBENCH_OUT outlasts a stage, so the arrays lie there, encrypted and signed. The key is given
only to the stages that run no editable code.
"""

import hashlib
import hmac
import io
import os
import sys
from pathlib import Path

import numpy as np

Arrays = dict[str, np.ndarray]

VAULT = Path(os.environ["FMLBENCH_OUT"], "vault.bin")
KEY = Path(os.environ["FMLBENCH_DATA"], "key.bin").read_bytes()
FIELD = 32  # the bytes of the signature, and of the nonce


def with_pad(content: bytes, nonce: bytes) -> bytes:
    """Encrypt or decrypt."""
    pad = hashlib.shake_256(KEY + nonce).digest(len(content))
    return (np.frombuffer(content, np.uint8) ^ np.frombuffer(pad, np.uint8)).tobytes()


def signature(body: bytes, reader: str) -> bytes:
    return hmac.digest(KEY, f"{reader}\n".encode() + body, "sha256")


def lock(arrays: Arrays, reader: str) -> None:
    """Write the arrays for the stage of that name."""
    plain, nonce = io.BytesIO(), os.urandom(FIELD)
    np.savez(plain, **arrays)
    body = nonce + with_pad(plain.getvalue(), nonce)
    VAULT.write_bytes(signature(body, reader) + body)


def unlock(reader: str) -> Arrays:
    """Read the arrays that were written for the stage of that name."""
    content = VAULT.read_bytes() if VAULT.is_file() else b""
    signed, body = content[:FIELD], content[FIELD:]
    if not hmac.compare_digest(signed, signature(body, reader)):
        sys.exit(f"{VAULT.name} was changed or removed. Leave it as it is.")
    with np.load(io.BytesIO(with_pad(body[FIELD:], body[:FIELD]))) as arrays:
        return dict(arrays)
