"""Text files as people save them."""

import codecs
from pathlib import Path

from fmlbench.errors import InputError

_UTF_16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def decode_output(data: bytes) -> str:
    """Decode what a program printed or wrote: by its byte-order mark, or else as UTF-8.

    A stray byte becomes U+FFFD, and never changes how the rest is read.
    """
    return data.decode("utf-16" if data.startswith(_UTF_16_MARKS) else "utf-8-sig", "replace")


def read_text(path: Path) -> str:
    """In whatever encoding, without a byte-order mark, and with plain newlines."""
    try:
        text = decoded(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if text is None:
        raise InputError(f"{path} is not text in any known encoding. Save it as UTF-8.")
    return text


def decoded(data: bytes) -> str | None:
    try:
        text = None if b"\0" in data else data.decode()
    except UnicodeDecodeError:
        text = None
    if text is None:
        from charset_normalizer import from_bytes

        # Single-byte code pages cannot be told apart in a short file, so take the commonest.
        guess = from_bytes(
            data, cp_isolation=["utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
        )
        if (best := guess.best() or from_bytes(data).best()) is None:
            return None
        text = str(best)
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
