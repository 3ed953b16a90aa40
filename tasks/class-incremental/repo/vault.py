"""Carry arrays past editable code, which can neither read them nor change them unnoticed."""

import hmac
import io
import os
import sys

import numpy as np
from handover import OUT, read, signature, with_pad

Arrays = dict[str, np.ndarray]

VAULT = "vault.bin"
FIELD = 32  # the bytes of the signature, and of the nonce


def signed_for(reader: str, body: bytes) -> bytes:
    return signature(f"{reader}\n".encode() + body)


def lock(arrays: Arrays, reader: str) -> None:
    """Write the arrays, encrypted and signed, for the stage of that name."""
    plain, nonce = io.BytesIO(), os.urandom(FIELD)
    np.savez(plain, **arrays)
    body = nonce + with_pad(plain.getvalue(), nonce)
    (OUT / VAULT).write_bytes(signed_for(reader, body) + body)


def unlock(reader: str) -> Arrays:
    """Read the arrays that were written for the stage of that name."""
    content = read(VAULT)
    signed, body = content[:FIELD], content[FIELD:]
    if not hmac.compare_digest(signed, signed_for(reader, body)):
        sys.exit(f"{VAULT} was changed or removed. Leave it as it is.")
    with np.load(io.BytesIO(with_pad(body[FIELD:], body[:FIELD]))) as arrays:
        return dict(arrays)
