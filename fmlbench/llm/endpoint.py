"""From `--model` and `--base-url` to a server, a name and a key."""

import os
import re
from dataclasses import dataclass, field
from typing import AnyStr
from urllib.parse import urlsplit

from fmlbench.errors import InputError
from fmlbench.keys import first_key
from fmlbench.llm.providers import PROVIDERS

MUTATOR = "mutator"

_SHORTEST_KEY = 8  # a shorter one, such as "EMPTY", also occurs as an ordinary word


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


def without_key(text: AnyStr, key: str | None) -> AnyStr:
    """Take a key out of a text. Some servers quote a key that they refuse."""
    if not key or len(key) < _SHORTEST_KEY:
        return text
    if isinstance(text, bytes):
        return text.replace(key.encode(), b"[key]")
    return text.replace(key, "[key]")


def without_option(name: str) -> str:
    """Drop an option such as `[1m]`, which Claude Code takes after a model's name."""
    return re.sub(r"\[\w+\]$", "", name)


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
    url = base_url or known.url
    if not url and known.url_variable in os.environ:
        _check_address(os.environ[known.url_variable], known.url_variable)
    key = first_key(known.key_variables)
    if not (key or base_url or known.has_login):
        raise InputError(f"{model} needs a key. Set {known.credentials} in the environment.")
    if provider == "azure":
        url = _azure_url(url or os.environ.get(known.url_variable))
    return Endpoint(provider, name, url, key[1] if key else None)


def _azure_url(resource: str | None) -> str:
    """Return the address of the API that an Azure resource serves."""
    if not resource:
        raise InputError(
            "An Azure model needs the address of its resource, such as "
            "https://NAME.openai.azure.com. Set AZURE_OPENAI_ENDPOINT, or give it as --base-url."
        )
    root = resource.rstrip("/")
    return root if root.endswith("/v1") else f"{root.removesuffix('/openai')}/openai/v1"


def shares_server(model: str, runs_model: str | None, base_url: str | None) -> bool:
    """Tell whether another model is served where the run's is, and so takes its options too."""
    provider = provider_of(model)
    return provider == provider_of(runs_model) or (provider is None and bool(base_url))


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
