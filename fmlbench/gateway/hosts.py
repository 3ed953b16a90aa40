"""The hosts that a program behind the gateway may reach."""

import re
from typing import NamedTuple

_HOST = re.compile(r"([a-z0-9](?:[a-z0-9._-]{0,251}[a-z0-9])?)(?::([0-9]{1,5}))?")
_HTTPS = 443


class Host(NamedTuple):
    name: str
    port: int


def read_host(text: str) -> Host | None:
    """Read NAME or NAME:PORT. Return None for anything else."""
    found = _HOST.fullmatch(text.lower())
    port = int(found[2] or _HTTPS) if found else 0
    return Host(found[1], port) if found and 0 < port < 2**16 else None
