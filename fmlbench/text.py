"""Turns bytes into text, in one way for what programs write and in another for what people save.

Source code that must be written back unchanged takes neither: it is strict UTF-8.
"""

import codecs
import math
from pathlib import Path

from fmlbench.errors import InputError
from fmlbench.terminal import warn

_UTF_16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
# In order of preference. Code pages cannot be told apart in a short file, so only the commonest.
_SAVED_ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252"]


def decode_output(data: bytes) -> str:
    """Decode what a program printed or wrote: by its byte-order mark, or else as UTF-8.

    A stray byte becomes U+FFFD, and never changes how the rest is read.
    """
    return data.decode("utf-16" if data.startswith(_UTF_16_MARKS) else "utf-8-sig", "replace")


def decode_saved(data: bytes, name: str) -> str:
    """Decode what a person saved, and return it with plain newlines and no byte-order mark.

    Valid UTF-8 is always read as UTF-8. An encoding that is no UTF is a guess, so the user is
    warned of it, with `name` for the file.
    """
    from charset_normalizer import from_bytes

    # Without the threshold, the library would drop a valid reading for looking unusual.
    readings = from_bytes(
        data, cp_isolation=_SAVED_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    if not readings:
        raise InputError(f"{name} is not text in any known encoding. Save it as UTF-8.")
    reading = min(readings, key=lambda each: _SAVED_ENCODINGS.index(each.encoding))
    if not reading.encoding.startswith("utf"):
        warn(
            f"{name} is not UTF-8, so it is read as {reading.encoding} (Western European). "
            "If its letters come out wrong, save it as UTF-8."
        )
    return str(reading).removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path) -> str:
    """Read a file that a person saved; see `decode_saved`."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    return decode_saved(data, str(path))
