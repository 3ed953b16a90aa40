"""Text and numbers as scripts, terminals and spreadsheets write them."""

import math
import re
from decimal import Decimal
from numbers import Real

from fmlbench.adapters.results import NoResult

_TERMINAL_CODE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b\(B")
_WRAPPED = re.compile(r"(?:tensor|array|np\.(?:float|int)\d+)\(\[?([^\],)]+)\]?(?:,.*)?\)")
_PLAIN = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,4})?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([,. '’\u00a0\u202f])\d{3}(?:\1\d{3})*(?!\1)([.,]\d+)?")  # noqa: RUF001
_LONGEST_NUMBER = 400


def as_shown(text: str) -> str:
    """Without colour codes, and with each state of a progress line on a line of its own."""
    return re.sub(r"\r\n|\r|\x08+", "\n", _TERMINAL_CODE.sub("", text)).removeprefix("\ufeff")


def number(value: object, name: str, *, decimal_comma: bool = False) -> float:
    if isinstance(value, list) and len(value) > 1:
        raise NoResult(f"{name} is a list, not a number; the key {name}.-1 names its last entry")
    if isinstance(value, list) and value:
        (value,) = value
    if isinstance(value, str) and len(value) <= _LONGEST_NUMBER:
        value = _spelled(value, name, decimal_comma)
    try:
        if isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value):
            return float(value)
    except OverflowError:
        pass
    raise NoResult(f"{name} is not a finite number")


def _spelled(text: str, name: str, decimal_comma: bool) -> float | None:
    text = text.strip().replace("−", "-").removeprefix("'").rstrip(".,;")
    if wrapped := _WRAPPED.fullmatch(text):
        text = wrapped[1]
    scale = 100 if text.endswith("%") else 1
    text = text.removesuffix("%").strip()
    if not _PLAIN.fullmatch(text) and (grouped := _GROUPED.fullmatch(text)):
        if grouped[1] != "," or grouped[2] or text.count(",") > 1:
            text = text.replace(grouped[1], "")
        elif not decimal_comma:
            raise NoResult(f"the comma in {name} could mark decimals or thousands; write a point")
    text = text.replace(",", ".")
    return float(Decimal(text) / scale) if _PLAIN.fullmatch(text) else None
