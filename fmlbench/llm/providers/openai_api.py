"""OpenAI's SDK, and the choice between its two forms: chat completions and Responses."""

import os
import re
from typing import Any
from urllib.parse import urlsplit

import openai

from fmlbench.llm.completion import CallFailed, Completion, Request
from fmlbench.llm.endpoint import Endpoint
from fmlbench.llm.providers import PROVIDERS, openai_chat, openai_responses
from fmlbench.llm.providers.transport import NO_KEY, json_body, look_up, time_limits
from fmlbench.terminal import note

_OPENAI_OR_AZURE = re.compile(
    r"(^|\.)(api\.openai\.com|(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn))$"
)
_WANTS_RESPONSES = re.compile(
    r"v1/responses|responses api|not a chat model|chatCompletion operation does not work"
    r"|does not support the '[\w/]*/chat/completions'",
    re.IGNORECASE,
)


class OpenAIProvider:
    """The `Provider` for every server that speaks as OpenAI does.

    It starts with chat completions, and keeps to Responses once the server has asked for that.
    """

    def __init__(self, endpoint: Endpoint, client: openai.OpenAI | None = None) -> None:
        self._name = endpoint.name
        self._client = client or openai.OpenAI(
            api_key=endpoint.key or NO_KEY,
            base_url=endpoint.url,
            default_headers=None if endpoint.provider == "openai" else own_headers_only(endpoint),
            max_retries=0,
        )
        self._reports_cost = bool(endpoint.provider and PROVIDERS[endpoint.provider].reports_cost)
        self._wants_responses = False
        # OpenAI's reasoning models refuse `max_tokens`; other servers know only that name.
        url = str(self._client.base_url)
        self._renames_cap = endpoint.provider == "azure" or is_openai_or_azure(url)

    def complete(self, request: Request) -> Completion:
        if request.api == "responses" or (self._wants_responses and not request.api):
            return self._respond(request)
        renames_cap = self._renames_cap
        try:
            return self._chat(request, renames_cap)
        except CallFailed as failure:
            if failure.status not in (400, 404, 422):
                raise
            if _WANTS_RESPONSES.search(str(failure)) and not request.api:
                note(f"{self._name} asks for the Responses API, which is used from now on.")
                self._wants_responses = True
            elif not renames_cap and _wants_cap_renamed(failure):  # a proxy before OpenAI
                self._renames_cap = True
            else:
                raise
        return self.complete(request)

    def get(self, path: str) -> Any:
        return look_up(openai, self._client, path)

    def _chat(self, request: Request, renames_cap: bool) -> Completion:
        body = openai_chat.request_body(request, renames_cap)
        api = self._client.chat.completions
        answer = self._post(api, request.timeout, body, messages=body.pop("messages"))
        return openai_chat.read_reply(answer, self._reports_cost)

    def _respond(self, request: Request) -> Completion:
        body = openai_responses.request_body(request)
        answer = self._post(self._client.responses, request.timeout, body)
        return openai_responses.read_reply(answer)

    def _post(self, api: Any, seconds: float, body: dict[str, Any], **required: Any) -> Any:
        return json_body(
            openai,
            lambda: api.with_streaming_response.create(
                model=self._name, **required, extra_body=body, timeout=time_limits(seconds)
            ),
            seconds,
        )


def is_openai_or_azure(url: str) -> bool:
    return bool(_OPENAI_OR_AZURE.search(urlsplit(url).hostname or ""))


def _wants_cap_renamed(failure: CallFailed) -> bool:
    return bool(re.search(r"\buse\W+max_completion_tokens", str(failure), re.IGNORECASE))


def own_headers_only(endpoint: Endpoint) -> dict[str, Any]:
    """Blank the headers meant for OpenAI, which the SDK would send to any server, keys too."""
    custom = os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
    names = ["OpenAI-Organization", "OpenAI-Project", *(line.partition(":")[0] for line in custom)]
    own = f"Bearer {endpoint.key or NO_KEY}"
    return {
        name: own if name.lower() == "authorization" else openai.omit
        for name in filter(None, map(str.strip, names))
    }
