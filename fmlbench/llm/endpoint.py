"""From `--model` and `--base-url` to a server, a name and a key."""

import os
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from fmlbench.errors import InputError
from fmlbench.keys import first_key
from fmlbench.llm.providers import PROVIDERS

MUTATOR = "mutator"


@dataclass(frozen=True)
class Endpoint:
    """Where a model is served, and the key to it."""

    provider: str | None  # None for any other server that offers chat completions
    name: str  # as the server knows it
    url: str | None
    key: str | None = field(repr=False)


def provider_of(model: str | None) -> str | None:
    """Return the prefix of PROVIDER/NAME, if it is that of a known provider."""
    prefix, slash, _ = (model or "").partition("/")
    return prefix if slash and prefix in PROVIDERS else None


def find_endpoint(model: str | None, base_url: str | None) -> Endpoint:
    """Resolve a model's name, and refuse all that is known to be wrong without a call."""
    if not model or model == MUTATOR:
        but = ", not mutator, which writes no text" if model else ""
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
    key = first_key(known.key_variables)
    if not key and not base_url:
        raise InputError(
            f"{model} needs a key. Set {' or '.join(known.key_variables)} in the environment."
        )
    return Endpoint(provider, name, base_url or known.url, key[1] if key else None)


def check_base_url(url: str) -> None:
    """Refuse what is no address, and one that would put a secret in the log."""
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
