"""Anthropic's Messages API."""

from collections.abc import Mapping
from typing import Any, cast

import anthropic

from fmlbench.llm.completion import (
    CUT_OFF,
    REFUSED,
    CallFailed,
    Completion,
    Messages,
    dig,
)
from fmlbench.llm.endpoint import Endpoint
from fmlbench.llm.providers.transport import NO_KEY, json_body
from fmlbench.llm.usage import messages_usage

DEFAULT_MAX_TOKENS = 16_000  # this API demands a figure
_PROBLEMS = {"max_tokens": CUT_OFF, "model_context_window_exceeded": CUT_OFF, "refusal": REFUSED}


class AnthropicMessages:
    """The `Provider` for /v1/messages."""

    def __init__(self, endpoint: Endpoint, settings: Mapping[str, Any], timeout: float) -> None:
        self._name = endpoint.name
        self._settings = dict(settings)
        self._max_tokens = self._settings.pop("max_tokens", DEFAULT_MAX_TOKENS)
        self._client = anthropic.Anthropic(
            api_key=endpoint.key or NO_KEY,
            # The SDK adds /v1 itself, where OpenAI's wants it given.
            base_url=endpoint.url and endpoint.url.rstrip("/").removesuffix("/v1"),
            max_retries=0,
            timeout=anthropic.Timeout(timeout, connect=10),
        )

    def complete(self, messages: Messages) -> Completion:
        system = [each for each in messages if each["role"] in ("system", "developer")]
        blocks = [block for each in system for block in _blocks(each["content"])]
        body = json_body(
            anthropic,
            lambda: self._client.messages.with_raw_response.create(
                model=self._name,
                max_tokens=self._max_tokens,
                system=blocks or anthropic.omit,
                messages=cast(Any, [each for each in messages if each not in system]),
                extra_body=self._settings,
            ),
        )
        content = dig(body, "content")
        if not isinstance(content, list):
            raise CallFailed(f"the answer holds no reply: {body!r}", 200)
        text = "".join(str(dig(block, "text") or "") for block in content)
        problem = _PROBLEMS.get(str(dig(body, "stop_reason")))
        return Completion(text, messages_usage(dig(body, "usage")), problem)


def _blocks(content: Any) -> list[Any]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)
