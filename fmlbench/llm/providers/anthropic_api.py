"""Anthropic's SDK: a streamed call, with as long a reply as the model can give."""

import re
from functools import cached_property
from typing import Any
from urllib.parse import quote

import anthropic

from fmlbench.llm.completion import CallFailed, Completion, Request, count
from fmlbench.llm.endpoint import Endpoint
from fmlbench.llm.providers.anthropic_messages import read_reply, request_body
from fmlbench.llm.providers.anthropic_stream import StreamedMessage
from fmlbench.llm.providers.transport import NO_KEY, exchange, look_up, read_json, time_limits

# This API demands a cap. Where the server does not say the model's own, its refusal of this does.
LARGEST_CAP = 128_000
_SMALLEST_CAP = 8_000  # with less room than this, it is the prompt that has to give way
_MODELS_CAP = re.compile(r"max_tokens: \d+ > (\d+)|exceeds the model limit of (\d+)")


class AnthropicProvider:
    """The `Provider` for /v1/messages, at Anthropic or at a cloud whose `client` is given."""

    def __init__(self, endpoint: Endpoint, client: Any = None) -> None:
        self._name = endpoint.name
        self._is_at_a_cloud = client is not None
        self._client = client or anthropic.Anthropic(
            api_key=endpoint.key or NO_KEY,
            # The SDK adds /v1 itself, where OpenAI's wants it given.
            base_url=endpoint.url and endpoint.url.rstrip("/").removesuffix("/v1"),
            max_retries=0,
        )

    def complete(self, request: Request) -> Completion:
        body = request_body(request)
        if "max_tokens" in body:
            return self._stream(body, request.timeout)
        cap = self._cap
        while True:
            try:
                return self._stream(body | {"max_tokens": cap}, request.timeout)
            except CallFailed as failure:
                if not (lower := self._lower_cap(cap, failure)):
                    raise
                cap = lower

    def get(self, path: str) -> Any:
        try:
            query = "?limit=1000" if path == "models" else ""
            return look_up(anthropic, self._client, f"/v1/{path}{query}")
        except CallFailed as failure:
            # A cloud has no such path, so only the lack of a connection or of a login tells.
            if self._is_at_a_cloud and failure.headers:
                return None
            raise

    @cached_property
    def _cap(self) -> int:
        """The most tokens that the model can write in one reply."""
        try:
            model = (
                None if self._is_at_a_cloud else self.get(f"models/{quote(self._name, safe='')}")
            )
        except CallFailed:
            model = None
        return count(model, "max_tokens") or LARGEST_CAP

    def _lower_cap(self, cap: int, failure: CallFailed) -> int | None:
        """Return a cap to try next, if the one that we chose is what the server refused."""
        message = str(failure)
        if failure.status not in (400, 422):
            return None
        if (named := _MODELS_CAP.search(message)) and (limit := int(named[1] or named[2])) < cap:
            self._cap = limit
            return limit
        is_blamed = "max_tokens" in message or re.search(rf"\b{cap}\b", message)
        return cap // 2 if is_blamed and cap // 2 >= _SMALLEST_CAP else None

    def _stream(self, body: dict[str, Any], seconds: float) -> Completion:
        rest = dict(body)
        required = {name: rest.pop(name) for name in ("messages", "max_tokens")}

        def send() -> Any:
            api: Any = self._client.messages.with_streaming_response
            limits = time_limits(seconds)
            return api.create(
                model=self._name, **required, stream=True, extra_body=rest, timeout=limits
            )

        message = StreamedMessage()
        try:
            with exchange(anthropic, send, seconds) as response:
                if not re.search("event-?stream", response.headers.get("content-type", "")):
                    return read_reply(read_json(response.http_response))  # a proxy's doing
                _read_events(response, message)
        except CallFailed as failure:
            if (so_far := read_reply(message.body)).usage.input_tokens:
                failure.charged = so_far
            raise
        return read_reply(message.body)


def _read_events(response: Any, message: StreamedMessage) -> None:
    try:
        for event in response.parse(to=anthropic.Stream[object]):
            message.add(event)
    except ValueError as error:
        raise CallFailed(f"the stream is not JSON: {error}", 200) from None
    if not message.is_whole:
        raise CallFailed("the stream ended before the reply did", 502)
