"""The web application that a program takes for its provider."""

import asyncio
import json
import math
import secrets
from typing import Any

import httpx2
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from fmlbench.gateway.forms import CHAT, FORMS, MESSAGES, Form
from fmlbench.gateway.meter import CALLS_PER_STEP, Call, Meter
from fmlbench.gateway.refusals import Refusal, check_ways_out
from fmlbench.gateway.relay import Relay
from fmlbench.gateway.upstream import Upstream
from fmlbench.llm.client import DEFAULT_TIMEOUT
from fmlbench.terminal import one_line

MAX_REQUEST_BYTES = 32 * 2**20
CALLS_AT_ONCE_UNDER_A_LIMIT = 4  # since a call's price is known only when it has ended

_DEEPEST_REQUEST = 64
_METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"]
_HEADERS_ON = ("anthropic-version", "anthropic-beta", "openai-beta", "user-agent", "accept")


class ModelApi:
    """Checks each request, and passes on those for the run's model with the real key."""

    def __init__(self, upstream: Upstream | None, meter: Meter, token: str) -> None:
        self._upstream = upstream
        self._meter = meter
        self._token = token
        self._client = httpx2.AsyncClient(timeout=httpx2.Timeout(DEFAULT_TIMEOUT, connect=10))
        at_once = CALLS_AT_ONCE_UNDER_A_LIMIT if meter.has_limit else CALLS_PER_STEP
        self._turns = asyncio.Semaphore(at_once)
        self._relays: set[asyncio.Task[None]] = set()
        self._is_closed = False
        self.app = Starlette(routes=[Route("/{path:path}", self._answer, methods=_METHODS)])

    async def close(self, seconds: float) -> None:
        """Give the calls under way so long to end, and then cut them off."""
        self._is_closed = True
        if self._relays:
            await asyncio.wait(self._relays, timeout=seconds)
        for relay in self._relays:
            relay.cancel()
        await asyncio.gather(*self._relays, return_exceptions=True)
        await self._client.aclose()

    async def _answer(self, request: Request) -> Response:
        path = request.path_params["path"].removeprefix("v1/")
        form = FORMS.get(path, MESSAGES if "anthropic-version" in request.headers else CHAT)
        if request.method == "HEAD":  # a client opens its connection ahead of time
            return Response()
        try:
            upstream = self._admitted(request)
            if (request.method, path) == ("GET", "models"):
                model = {"id": upstream.name, "object": "model", "type": "model"}
                return JSONResponse({"object": "list", "data": [model], "has_more": False})
            if request.method != "POST" or path not in FORMS:
                raise Refusal("way_out", f"The gateway serves only /v1/{', /v1/'.join(FORMS)}.")
            return await self._pass_on(request, path, form, upstream)
        except Refusal as refusal:
            if refusal.cause != "upstream":
                asked = one_line(f"{request.method} /{request.path_params['path']}", 200)
                self._meter.note("refusal", f"{asked}: {refusal}")
            status, body = form.error(refusal)
            retry = {"x-should-retry": json.dumps(refusal.cause == "upstream")}
            return JSONResponse(body, status, retry)
        except ClientDisconnect:
            return Response(status_code=400)

    def _admitted(self, request: Request) -> Upstream:
        # Where the program has no network of its own, others on this machine can connect too.
        given = [request.headers.get(name, "") for name in ("x-api-key", "authorization")]
        keys = (key.removeprefix("Bearer ").encode() for key in given)
        if not any(secrets.compare_digest(key, self._token.encode()) for key in keys):
            raise Refusal("key", "Send the key that is in OPENAI_API_KEY and ANTHROPIC_API_KEY.")
        if not self._upstream:
            raise Refusal("model", "This run has no model at the gateway. --model names one.")
        return self._upstream

    async def _pass_on(
        self, request: Request, path: str, form: Form, upstream: Upstream
    ) -> Response:
        body = await _body(request)
        if not (name := upstream.name_for(asked := body.get("model"))):
            raise Refusal("model", f"This run's only model is {upstream.name}, not {asked!r}.")
        check_ways_out(body)
        body["model"] = name
        hides_usage = form is CHAT and _ask_for_usage(body)
        headers = {name: request.headers[name] for name in _HEADERS_ON if name in request.headers}
        headers = {name: value for name, value in headers.items() if value.isascii()}
        headers |= form.key_header(upstream.key) if upstream.key else {}
        # Written anew, so that the provider reads just what was checked.
        content = json.dumps(body, separators=(",", ":")).encode()
        sent = self._client.build_request(
            "POST",
            f"{upstream.url}/{path}{'?beta=true' if 'beta' in request.query_params else ''}",
            headers=headers | {"content-type": "application/json"},
            content=content,
        )
        await self._turns.acquire()
        try:
            if self._is_closed:
                raise Refusal("upstream", "The gateway has stopped.")
            step = self._meter.admit()
        except Refusal:
            self._turns.release()
            raise
        call = Call(step, body, len(content), form.reply()) if form.reply else None
        relay = Relay(upstream, form, self._meter, hides_usage=hides_usage)
        task = asyncio.create_task(relay.run(self._client, sent, call))
        self._relays.add(task)
        task.add_done_callback(self._relay_ended)
        if isinstance(answer := await relay.answer, Refusal):
            raise answer
        return answer

    def _relay_ended(self, task: asyncio.Task[None]) -> None:
        self._relays.discard(task)
        self._turns.release()
        if not task.cancelled() and (fault := task.exception()):
            self._meter.stop(f"The gateway could not count a call: {fault!r}")


async def _body(request: Request) -> dict[str, Any]:
    """Read a request's JSON. What the log could not hold is refused, before it is paid for."""
    data = bytearray()
    async for chunk in request.stream():
        data += chunk
        if len(data) > MAX_REQUEST_BYTES:
            raise Refusal("request", f"The request has over {MAX_REQUEST_BYTES // 2**20} MiB.")
    try:
        body = json.loads(data, parse_float=_finite, parse_constant=_finite)
    except (ValueError, RecursionError) as error:
        raise Refusal("request", f"The request is not JSON: {error}.") from None
    if not isinstance(body, dict) or _is_deeper(body, _DEEPEST_REQUEST):
        raise Refusal("request", f"The request is no object of at most {_DEEPEST_REQUEST} levels.")
    return body


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is no finite number")
    return number


def _is_deeper(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    items = value.values() if isinstance(value, dict) else value
    return not levels or any(_is_deeper(item, levels - 1) for item in items)


def _ask_for_usage(chat: dict[str, Any]) -> bool:
    """Make a streamed chat end with its count of tokens. Return whether it would not have."""
    if not chat.get("stream"):
        return False
    options = given if isinstance(given := chat.get("stream_options"), dict) else {}
    chat["stream_options"] = options | {"include_usage": True}
    return not options.get("include_usage")
