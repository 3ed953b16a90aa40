"""From `--model` and `--base-url` to a server, a name and a key."""

import os
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from fmlbench.errors import InputError

MUTATOR = "mutator"


@dataclass(frozen=True)
class Provider:
    key_variables: tuple[str, ...]
    url: str | None = None  # None leaves it to the maker's SDK, which reads PROVIDER_BASE_URL


PROVIDERS = {
    "openai": Provider(("OPENAI_API_KEY",)),
    "anthropic": Provider(("ANTHROPIC_API_KEY",)),
    "gemini": Provider(
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        "https://generativelanguage.googleapis.com/v1beta/openai/",
    ),
    "openrouter": Provider(("OPENROUTER_API_KEY",), "https://openrouter.ai/api/v1"),
}


@dataclass(frozen=True)
class Endpoint:
    provider: str | None  # None for any other server that offers chat completions
    name: str  # as the server knows it
    url: str | None
    key: str | None = field(repr=False)


def provider_of(model: str | None) -> str | None:
    prefix, slash, _ = (model or "").partition("/")
    return prefix if slash and prefix in PROVIDERS else None


def find_endpoint(model: str | None, base_url: str | None) -> Endpoint:
    """Raises InputError for all that can be known to be wrong without a call."""
    if not model or model == MUTATOR:
        but = ", not mutator, which writes no text" * bool(model)
        raise InputError(f"This agent calls a model, so it needs --model PROVIDER/NAME{but}.")
    provider = provider_of(model)
    if base_url:
        check_base_url(base_url)
    if provider is None:
        if not base_url:
            raise InputError(
                f"--model {model} names no provider. Write PROVIDER/NAME with one of "
                f"{', '.join(PROVIDERS)}, or give your own server's address as --base-url."
            )
        return Endpoint(None, model, base_url, None)  # nobody's key goes to a stranger
    name = model.removeprefix(f"{provider}/")
    if not name:
        raise InputError(f"--model {model} lacks the model's name after the slash.")
    known = PROVIDERS[provider]
    variable = f"{provider.upper()}_BASE_URL"
    if not (base_url or known.url) and variable in os.environ:
        _check_address(os.environ[variable], variable)
    key = _key(known)
    if not key and not base_url:
        raise InputError(
            f"{model} needs a key. Set {' or '.join(known.key_variables)} in the environment."
        )
    return Endpoint(provider, name, base_url or known.url, key)


def check_base_url(url: str) -> None:
    _check_address(url, "--base-url")
    parts = urlsplit(url)
    if "@" in parts.netloc or parts.query:
        raise InputError(
            "--base-url is logged, so it may hold no password or query. Put the key in "
            "OPENAI_API_KEY, and write the model as openai/NAME."
        )


def _check_address(url: str, given_as: str) -> None:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or not url.isprintable() or " " in url:
        raise InputError(f"{given_as} takes an address such as http://localhost:8000/v1.")


def _key(provider: Provider) -> str | None:
    for variable in provider.key_variables:
        if key := os.environ.get(variable, "").strip():
            if not (key.isascii() and key.isprintable()):
                raise InputError(f"{variable} holds a character that no key has. Set it again.")
            return key
    return None
