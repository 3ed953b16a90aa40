"""The providers of models, and the protocol by which each is called.

To add one that speaks a form which is here already, add a row to `PROVIDERS`. For a new form, also
add a module that makes a `Provider` from an `Endpoint`. Retries, prices and logging come with it.
"""

import os
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from fmlbench.errors import InputError
from fmlbench.llm.completion import Completion, Request

if TYPE_CHECKING:
    from fmlbench.llm.endpoint import Endpoint


class Provider(Protocol):
    """One model behind one form of API.

    Both methods turn every failure into `CallFailed`, whose `status` decides whether it is tried
    again. Any other exception is reported as the agent's.
    """

    def complete(self, request: Request) -> Completion:
        """Try once to get a reply."""

    def get(self, path: str) -> Any:
        """Return the JSON at a path of the API, such as "models". This costs nothing."""


@dataclass(frozen=True)
class ProviderInfo:
    """What the prefix of `--model PREFIX/NAME` stands for."""

    form: str  # what makes its `Provider`, as module:name below this package
    key_variables: tuple[str, ...]  # at least one; keys.py must know each for a secret
    price_list: str  # its name in genai-prices
    url: str | None  # None only where the SDK is the provider's own, and so knows the address
    reports_cost: bool = False  # in `usage.cost`, as OpenRouter does
    url_variable: str = ""  # where the environment may give the address
    login_variables: tuple[str, ...] = ()  # each lets the SDK sign in without a key
    lists_models: bool = True  # whether its list of models has the names that a call takes

    @property
    def credentials(self) -> str:
        """The variables of which one must be set, for a message."""
        return " or ".join(self.key_variables + self.login_variables)

    @property
    def has_login(self) -> bool:
        return any(map(os.environ.get, self.login_variables))


_CHAT_COMPLETIONS = "openai_api:OpenAIProvider"

PROVIDERS = {
    "openai": ProviderInfo(
        _CHAT_COMPLETIONS, ("OPENAI_API_KEY",), "openai", None, url_variable="OPENAI_BASE_URL"
    ),
    "anthropic": ProviderInfo(
        "anthropic_api:AnthropicProvider",
        ("ANTHROPIC_API_KEY",),
        "anthropic",
        None,
        url_variable="ANTHROPIC_BASE_URL",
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
    "azure": ProviderInfo(
        "azure_api:connect",
        ("AZURE_OPENAI_API_KEY",),
        "azure",
        None,
        url_variable="AZURE_OPENAI_ENDPOINT",
        lists_models=False,  # a call names a deployment
    ),
    "bedrock": ProviderInfo(
        "bedrock_api:connect",
        ("AWS_BEARER_TOKEN_BEDROCK",),
        "aws",
        None,
        login_variables=("AWS_ACCESS_KEY_ID", "AWS_PROFILE"),
        lists_models=False,
    ),
    "vertex": ProviderInfo(
        "vertex_api:connect",
        ("GOOGLE_OAUTH_ACCESS_TOKEN",),
        "google",
        None,
        login_variables=("GOOGLE_APPLICATION_CREDENTIALS",),
        lists_models=False,
    ),
}


def open_provider(endpoint: "Endpoint") -> Provider:
    """Get ready to call a model, which takes about a second for importing its SDK.

    A server that is named by its address alone is taken to offer chat completions.
    """
    form = PROVIDERS[endpoint.provider].form if endpoint.provider else _CHAT_COMPLETIONS
    try:
        make: Callable[[Endpoint], Provider] = pkgutil.resolve_name(f"{__name__}.{form}")
        return make(endpoint)
    except ValueError as error:
        if "proxy" not in str(error).lower():
            raise
        raise InputError(
            "The proxy in ALL_PROXY, HTTPS_PROXY or HTTP_PROXY cannot be used. Its address must "
            "begin with http://, https://, socks5:// or socks5h://."
        ) from None
