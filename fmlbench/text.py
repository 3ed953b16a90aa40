"""Turns bytes into text, in one way for what programs write and in another for what people save.

Source code that must be written back unchanged takes neither: it is strict UTF-8.
"""

import codecs
import math
import re
from pathlib import Path
from typing import TYPE_CHECKING

from fmlbench.errors import InputError
from fmlbench.terminal import warn

if TYPE_CHECKING:
    from charset_normalizer import CharsetMatch

_UTF_16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_CERTAIN = ["utf_8", "utf_32", "utf_16"]  # the last two only behind a byte-order mark
# Code pages are hard to tell apart in a short file, so only the commonest are tried.
_GUESSED = ["cp1252", "cp1251", "gb18030", "big5hkscs", "cp932", "cp949", "utf_16_le", "utf_16_be"]
_PLAUSIBLE = 0.1  # on the library's scale of how garbled a reading looks


def decode_output(data: bytes) -> str:
    """Decode what a program printed or wrote: by its byte-order mark, or else as UTF-8.

    A stray byte becomes U+FFFD, and never changes how the rest is read.
    """
    return data.decode("utf-16" if data.startswith(_UTF_16_MARKS) else "utf-8-sig", "replace")


def is_utf8(name: str) -> bool:
    """Tell whether a file's name is UTF-8. Python holds any other byte as a lone surrogate."""
    return not re.search("[\ud800-\udfff]", name)


def decode_saved(data: bytes, name: str) -> str:
    """Decode what a person saved, and return it with plain newlines and no byte-order mark.

    Valid UTF-8 is always read as UTF-8. An encoding that is no UTF is a guess, so the user is
    warned of it, with `name` for the file.
    """
    from charset_normalizer import from_bytes

    # Without the threshold, the library would drop a valid reading for looking unusual.
    readings = from_bytes(
        data, cp_isolation=_CERTAIN + _GUESSED, threshold=math.inf, preemptive_behaviour=False
    )
    if not readings:
        raise InputError(f"{name} is not text in any known encoding. Save it as UTF-8.")
    reading = min(readings, key=_preference)
    if not reading.encoding.startswith("utf"):
        warn(
            f"{name} is not UTF-8, so it is read as {reading.encoding}. "
            "If its letters come out wrong, save it as UTF-8."
        )
    return str(reading).removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _preference(reading: "CharsetMatch") -> tuple[int, bool, "CharsetMatch"]:
    """Rank a UTF first, then a plausible Western reading, and the rest as the library does."""
    place = _CERTAIN.index(reading.encoding) if reading.encoding in _CERTAIN else len(_CERTAIN)
    return place, not (reading.encoding == "cp1252" and reading.chaos < _PLAUSIBLE), reading


def read_text(path: Path) -> str:
    """Read a file that a person saved; see `decode_saved`."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    return decode_saved(data, str(path))
