"""Reads a duration as a user types it."""

import re

from fmlbench.errors import InputError

_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
_UNIT = r"(s)(?:ec(?:ond)?s?)?|(m)(?:in(?:ute)?s?)?|(h)(?:ours?|rs?)?|(d)(?:ays?)?"
_AMOUNT = rf"(\d+(?:\.\d*)?|\.\d+) *(?:{_UNIT}) *"


def duration_seconds(duration: str, option: str) -> float:
    """Return the seconds in a text such as "90", "1h30m" or "1:30:00", given to this option."""
    text = duration.strip().lower()
    if re.fullmatch(r"\d+\.?\d*", text):
        return float(text)
    if clock := re.fullmatch(r"(\d+):(\d\d):(\d\d)", text):
        text = "{}h{}m{}s".format(*clock.groups())
    if len(text) > 100 or not re.fullmatch(f"(?:{_AMOUNT})+", text):
        raise InputError(f"{option} takes a duration such as 90s, 1h30m or 2d, not {duration!r}.")
    return sum(float(n) * _UNITS["".join(unit)] for n, *unit in re.findall(_AMOUNT, text))
