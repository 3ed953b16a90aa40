"""Keeping the keys in the user's environment out of the log."""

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
        and not value.startswith("/")
    }


def without_keys(text: str, keys: dict[str, str]) -> str:
    for placeholder, key in keys.items():
        text = text.replace(key, placeholder)
    return text


def with_keys(text: str) -> str:
    for placeholder, key in known_keys().items():
        text = text.replace(placeholder, key)
    return text
