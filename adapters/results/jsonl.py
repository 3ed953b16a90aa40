"""One JSON object a line, amid other output. The last one with the dotted `key` counts."""

import re

from fmlbench.adapters.results.records import last_with
from fmlbench.adapters.results.values import number

_RECORD = re.compile(r"""\{ *["'].*""")


def read(text: str, key: str) -> float:
    return number(last_with(key, reversed(_RECORD.findall(text))), key)
