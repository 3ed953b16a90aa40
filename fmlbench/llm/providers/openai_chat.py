"""Chat completions: OpenAI, Gemini, OpenRouter and any server of that shape."""

import math
import os
from collections.abc import Mapping
from typing import Any, cast

import openai

from fmlbench.llm.completion import (
    CUT_OFF,
    REFUSED,
    CallFailed,
    Completion,
    Messages,
    count,
    dig,
)
from fmlbench.llm.endpoint import Endpoint
from fmlbench.llm.providers import PROVIDERS
from fmlbench.llm.providers.transport import NO_KEY, describe_error, json_body
from fmlbench.llm.usage import chat_usage

_PROBLEMS = {"length": CUT_OFF, "content_filter": REFUSED}


class OpenAIChat:
    """The `Provider` for /chat/completions."""

    def __init__(self, endpoint: Endpoint, settings: Mapping[str, Any], timeout: float) -> None:
        self._endpoint = endpoint
        self._settings = dict(settings)
        self._reports_cost = bool(endpoint.provider and PROVIDERS[endpoint.provider].reports_cost)
        if endpoint.provider == "openai" and "max_tokens" in settings:
            # OpenAI's reasoning models refuse the older name; other servers know only that.
            self._settings["max_completion_tokens"] = self._settings.pop("max_tokens")
        self._client = openai.OpenAI(
            api_key=endpoint.key or NO_KEY,
            base_url=endpoint.url,
            default_headers=None if endpoint.provider == "openai" else _own_headers_only(endpoint),
            max_retries=0,
            timeout=openai.Timeout(timeout, connect=10),
        )

    def complete(self, messages: Messages) -> Completion:
        body = json_body(
            openai,
            lambda: self._client.chat.completions.with_raw_response.create(
                model=self._endpoint.name, messages=cast(Any, messages), extra_body=self._settings
            ),
        )
        choice = dig(body, "choices", 0)
        ending, refusal = str(dig(choice, "finish_reason")), dig(choice, "message", "refusal")
        completion = Completion(
            text=_text(dig(choice, "message", "content") or refusal),
            usage=chat_usage(dig(body, "usage")),
            problem=REFUSED if refusal else _PROBLEMS.get(ending.partition(":")[0]),
            billed_usd=_billed(body) if self._reports_cost else None,
        )
        error = dig(body, "error") or dig(choice, "error")
        if error or choice is None or ending == "error":  # a failure behind HTTP 200
            message = describe_error(error) or f"the answer holds no reply: {body!r}"
            charged = completion if dig(body, "usage") else None
            status = count(error, "code") or (502 if error or choice else 200)
            raise CallFailed(message, status, charged=charged)
        return completion


def _own_headers_only(endpoint: Endpoint) -> dict[str, Any]:
    """Blank the headers meant for OpenAI, which the SDK would send to any server, keys too."""
    custom = os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
    names = ["OpenAI-Organization", "OpenAI-Project", *(line.partition(":")[0] for line in custom)]
    own = f"Bearer {endpoint.key or NO_KEY}"
    return {
        name: own if name.lower() == "authorization" else openai.omit
        for name in filter(None, map(str.strip, names))
    }


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(_text(dig(part, "text")) for part in content)
    return content if isinstance(content, str) else ""


def _billed(body: Any) -> float | None:
    if dig(body, "usage", "is_byok"):  # then `cost` is only OpenRouter's fee
        return None
    cost = dig(body, "usage", "cost")
    return float(cost) if type(cost) in (int, float) and 0 <= cost < math.inf else None
