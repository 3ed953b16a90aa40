"""The providers of models, and the protocol by which each is called.

To add one that speaks a form which is here already, add a row to `PROVIDERS`. For a new form, also
add a module with a class that follows `Provider`. Retries, prices and logging then come with it.
"""

import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from fmlbench.llm.completion import Completion, Messages

if TYPE_CHECKING:
    from fmlbench.llm.endpoint import Endpoint


class Provider(Protocol):
    """One form of API."""

    def __init__(self, endpoint: "Endpoint", settings: Mapping[str, Any], timeout: float) -> None:
        """Get ready to call one model. `settings` go into each request's body."""

    def complete(self, messages: Messages) -> Completion:
        """Try once to get a reply.

        Turn every failure into `CallFailed`, whose `status` decides whether it is tried again. Any
        other exception is reported as the agent's.
        """


@dataclass(frozen=True)
class ProviderInfo:
    """What the prefix of `--model PREFIX/NAME` stands for."""

    form: str  # its `Provider` class, as module:name below this package
    key_variables: tuple[str, ...]  # at least one; each ends in KEY or TOKEN, so logs hide it
    price_list: str  # its name in genai-prices
    url: str | None  # None only where the SDK is the provider's own, and so knows the address
    reports_cost: bool = False  # in `usage.cost`, as OpenRouter does


_CHAT_COMPLETIONS = "openai_chat:OpenAIChat"

PROVIDERS = {
    "openai": ProviderInfo(_CHAT_COMPLETIONS, ("OPENAI_API_KEY",), "openai", None),
    "anthropic": ProviderInfo(
        "anthropic_messages:AnthropicMessages", ("ANTHROPIC_API_KEY",), "anthropic", None
    ),
    "gemini": ProviderInfo(
        _CHAT_COMPLETIONS,
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        "google",
        "https://generativelanguage.googleapis.com/v1beta/openai/",
    ),
    "openrouter": ProviderInfo(
        _CHAT_COMPLETIONS,
        ("OPENROUTER_API_KEY",),
        "openrouter",
        "https://openrouter.ai/api/v1",
        reports_cost=True,
    ),
}


def provider_class(prefix: str | None) -> type[Provider]:
    """Import a provider's class, which takes about a second for its SDK.

    A server that is named by its address alone is taken to offer chat completions.
    """
    form = PROVIDERS[prefix].form if prefix else _CHAT_COMPLETIONS
    found: type[Provider] = pkgutil.resolve_name(f"{__name__}.{form}")
    return found
