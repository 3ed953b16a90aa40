"""The server behind the gateway: its address, its key and the run's model."""

import os
from dataclasses import dataclass, field
from typing import AnyStr

from fmlbench.errors import InputError
from fmlbench.llm.endpoint import find_endpoint, without_key, without_option
from fmlbench.llm.providers import PROVIDERS

# The addresses that the makers' SDKs would fill in.
_MAKERS = {"openai": "https://api.openai.com/v1", "anthropic": "https://api.anthropic.com"}


@dataclass(frozen=True)
class Upstream:
    """Where an outside program's calls go."""

    model: str  # as --model names it
    name: str  # as the server knows it
    provider: str | None
    url: str  # what stands before /chat/completions, /responses or /messages
    key: str | None = field(repr=False)

    def name_for(self, asked: object) -> str | None:
        """Return the name to send on, if the program has asked for the run's model."""
        plain = without_option(self.name)
        return plain if asked in (self.model, self.name, plain) else None

    def without_key(self, text: AnyStr) -> AnyStr:
        return without_key(text, self.key)


def find_upstream(model: str, base_url: str | None) -> Upstream:
    """Resolve --model and --base-url. Raises InputError for what is wrong, such as a lost key."""
    endpoint = find_endpoint(model, base_url)
    provider, url = endpoint.provider, endpoint.url
    if provider in _MAKERS:
        url = url or os.environ.get(PROVIDERS[provider].url_variable) or _MAKERS[provider]
    if not url:
        usable = [name for name, known in PROVIDERS.items() if known.url or known.url_variable]
        raise InputError(
            f"An outside agent cannot use {model} this way. It takes a model of "
            f"{', '.join(usable)}, or one at --base-url."
        )
    url = url.rstrip("/")
    if provider == "anthropic":  # whose address may be given with /v1 or without
        url = url.removesuffix("/v1") + "/v1"
    return Upstream(model, endpoint.name, provider, url, endpoint.key)
