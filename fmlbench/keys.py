"""Keeping the user's secrets, such as API keys, out of the log."""

import json
import os
import re
from collections.abc import Iterable

from fmlbench.errors import InputError

_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS?)(_ID)?$", re.IGNORECASE)
_SHORTEST_SECRET = 12  # shorter values, such as "dummy", also occur as ordinary words
# As OpenAI, Anthropic, OpenRouter, Google, Hugging Face, GitHub and AWS issue them.
_KEY_SHAPE = re.compile(r"\b(sk-[\w-]{20,}|AIza[\w-]{30,}|(hf|gh[opsu])_\w{30,}|AKIA[A-Z0-9]{16})")


def known_secrets() -> dict[str, str]:
    """Return each secret in the environment, by the placeholder that stands for it in the log."""
    return {
        f"[key from ${name}]": value.strip()
        for name in os.environ
        if _SECRET_NAME.search(name)
        and len((value := os.environ[name]).strip()) >= _SHORTEST_SECRET
        and not (value.startswith("/") and os.path.exists(value))
    }


def first_key(variables: Iterable[str]) -> tuple[str, str] | None:
    """Return the first of these variables that is set, with its value."""
    for variable in variables:
        if key := os.environ.get(variable, "").strip():
            if not (key.isascii() and key.isprintable()):
                raise InputError(f"{variable} holds a character that no key has. Set it again.")
            return variable, key
    return None


def without_secrets(text: str, secrets: dict[str, str]) -> str:
    """Replace each secret with its placeholder, also where it is escaped as in JSON."""
    for placeholder, secret in secrets.items():
        text = text.replace(secret, placeholder).replace(_in_json(secret), placeholder)
    return text


def with_secrets(json_text: str) -> str:
    """Put the secrets of the present environment back in place of their placeholders."""
    for placeholder, secret in known_secrets().items():
        json_text = json_text.replace(placeholder, _in_json(secret))
    return json_text


def without_key_shapes(text: str) -> str:
    """Replace whatever looks like a provider's key, for source in which one may be written out."""
    return _KEY_SHAPE.sub("[key]", text)


def _in_json(secret: str) -> str:
    return json.dumps(secret)[1:-1]
