"""Keeping the keys in the user's environment out of the log."""

import json
import os
import re

_KEY_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS?)(_ID)?$", re.IGNORECASE)
_SHORTEST_KEY = 12  # shorter values, such as "dummy", also occur as ordinary words


def known_keys() -> dict[str, str]:
    """Each key's placeholder and value."""
    return {
        f"[key from ${name}]": value.strip()
        for name in os.environ
        if _KEY_NAME.search(name)
        and len((value := os.environ[name]).strip()) >= _SHORTEST_KEY
        and not (value.startswith("/") and os.path.exists(value))
    }


def without_keys(text: str, keys: dict[str, str]) -> str:
    for placeholder, key in keys.items():
        text = text.replace(key, placeholder).replace(_in_json(key), placeholder)
    return text


def with_keys(text: str) -> str:
    """For JSON text."""
    for placeholder, key in known_keys().items():
        text = text.replace(placeholder, _in_json(key))
    return text


def _in_json(key: str) -> str:
    return json.dumps(key)[1:-1]
