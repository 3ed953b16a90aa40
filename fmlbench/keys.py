"""Keeping the user's secrets, such as API keys, out of the log."""

import json
import os
import re
from collections.abc import Iterable

from fmlbench.errors import InputError

_SECRET_NAME = re.compile(
    r"(KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS?)(_ID|_BEDROCK)?$", re.IGNORECASE
)
# Keys and tokens in the other senses of these words, which code has good reason to contain.
_HARMLESS_NAME = re.compile(
    r"(^|_)((BOS|EOS|EOT|PAD|UNK|SEP|CLS|MASK|STOP)_TOKEN|(SORT|METRIC|LABEL|TARGET)_KEY)$",
    re.IGNORECASE,
)
_SPECIAL_TOKEN = re.compile(r"<\D*>|\[\D*\]")  # of a tokenizer, such as <|endoftext|>
_PROXY_LOGIN = re.compile(r"(?:\w+://)?([^/:]*:.+)@.+")
_SHORTEST_SECRET = 12  # shorter values, such as "dummy", also occur as ordinary words
# As OpenAI, Anthropic, OpenRouter, Google, Groq, Hugging Face, GitHub and AWS issue them.
_KEY_SHAPE = r"\b(?:sk-[\w-]{20,}|AIza[\w-]{30,}|(?:hf|gsk|gh[opsu])_\w{30,}|AKIA[A-Z0-9]{16})"
_ASSIGNED = r"""s?["']?\]?[ ]{0,20}[:=][ ]{0,20}"""
# Each finds a secret that is written out. Its group is what stands before, and stays.
_WRITTEN_SECRETS = [
    re.compile(f"(){_KEY_SHAPE}"),
    re.compile(r"()-----BEGIN [A-Z ]*PRIVATE KEY-----[\w\s+/=\\:,]*"),
    re.compile(r"(://[^\s/:@]{0,200}:)[^\s/@]{1,200}(?=@)"),
    re.compile(rf"""((?i:key|token|secret){_ASSIGNED}["']?)(?=[\w+/=-]*\d)[\w+/=-]{{16,}}"""),
    re.compile(rf"""((?i:password|passwd){_ASSIGNED}["'])[^"'\n]+"""),
    re.compile(r"((?i:password|passwd): )[^\s'\"]+$", re.MULTILINE),
]
_KEY_FILE = re.compile(
    r"(^|/)\.|\.(env|pem|p12)$"
    r"|(^|[/_.-])((api)?keys?|secrets?|tokens?|credentials?|passwords?|service.account)($|[/_.-])",
    re.IGNORECASE,
)


def known_secrets() -> dict[str, str]:
    """Return each secret in the environment, by the placeholder that stands for it in the log."""
    return _proxy_logins() | {
        f"[key from ${name}]": value.strip()
        for name in os.environ
        if _SECRET_NAME.search(name)
        and not _HARMLESS_NAME.search(name)
        and len((value := os.environ[name]).strip()) >= _SHORTEST_SECRET
        and not (value.startswith("/") and os.path.exists(value))
        and not (name.upper().endswith("TOKEN") and _SPECIAL_TOKEN.fullmatch(value.strip()))
    }


def _proxy_logins() -> dict[str, str]:
    """Return the `user:password@` of each proxy, whose address a stage with network gets."""
    proxies = (name for name in os.environ if name.upper().endswith("_PROXY"))
    logins = {name: _PROXY_LOGIN.fullmatch(os.environ[name]) for name in proxies}
    return {f"[key from ${name}]": f"{found[1]}@" for name, found in logins.items() if found}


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


def secrets_in(text: str, secrets: dict[str, str]) -> list[str]:
    """Return the placeholders that `without_secrets` would put in this text."""
    return [name for name, secret in secrets.items() if secret in text or _in_json(secret) in text]


def with_secrets(json_text: str) -> str:
    """Put the secrets of the present environment back in place of their placeholders."""
    for placeholder, secret in known_secrets().items():
        json_text = json_text.replace(placeholder, _in_json(secret))
    return json_text


def without_written_secrets(source: str) -> str:
    """Replace what looks like a key or a password in a user's source or settings."""
    for pattern in _WRITTEN_SECRETS:
        source = pattern.sub(r"\1[key]", source)
    return source


def is_key_file(path: str) -> bool:
    """Tell whether a file is hidden, or named as one that holds keys."""
    if path.endswith(".md"):  # prose, such as key_ideas.md, goes by its folder alone
        path = path.rpartition("/")[0]
    return bool(_KEY_FILE.search(path))


def _in_json(secret: str) -> str:
    return json.dumps(secret)[1:-1]
