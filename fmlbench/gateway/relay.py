"""Passing one admitted request to the provider, and its answer back as it comes."""

import asyncio
import json
import re
from collections.abc import AsyncIterator
from typing import Any

import httpx2
from starlette.responses import Response, StreamingResponse

from fmlbench.gateway.forms import Form
from fmlbench.gateway.meter import Call, Meter
from fmlbench.gateway.refusals import Refusal
from fmlbench.gateway.upstream import Upstream

_HEADERS_BACK = ("content-type", "retry-after", "retry-after-ms", "x-should-retry", "request-id")
_END_OF_EVENT = re.compile(rb"\r\n\r\n|\n\n")


class Relay:
    """One exchange with the provider.

    It goes on to the end whether the program listens or not, since the count of tokens comes last.
    The call is logged before the program gets that end, so its next call meets the new balance.
    """

    def __init__(self, upstream: Upstream, form: Form, meter: Meter, *, hides_usage: bool) -> None:
        self._form = form
        self._upstream = upstream
        self._meter = meter
        self._hides_usage = hides_usage  # the program did not ask for the chunk that holds it
        self._chunks: asyncio.Queue[bytes | None] = asyncio.Queue()
        self.answer: asyncio.Future[Response | Refusal] = asyncio.Future()

    async def run(
        self, client: httpx2.AsyncClient, sent: httpx2.Request, call: Call | None
    ) -> None:
        """Make the exchange. `call` is None for a request that costs nothing."""
        answer: Response | Refusal = Refusal("upstream", "The gateway has stopped.")
        got = None
        try:
            got = await client.send(sent, stream=True)
            headers = self._headers(got)
            if call and got.is_success and "event-stream" in headers.get("content-type", ""):
                self._answer(StreamingResponse(self._queued(), got.status_code, headers))
                await self._pass_stream(got, call)
            else:
                body = self._upstream.without_key(await got.aread())
                self._read_whole(got, body, call)
                answer = Response(body, got.status_code, headers)
        except httpx2.HTTPError as error:
            why = self._upstream.without_key(f"{type(error).__name__}: {error}")
            answer = Refusal("upstream", f"The provider did not answer to the end. {why}")
            self._meter.note("error", str(answer))
            self._chunks.put_nowait(self._form.error_event(answer))  # or it would look whole
            if got is None and not isinstance(error, httpx2.ReadTimeout):
                call = None  # the provider never set to work
        finally:
            if call and (got is None or got.is_success):
                self._meter.log(call, is_whole=False)
            self._answer(answer)
            self._chunks.put_nowait(None)
            if got is not None:
                await got.aclose()

    def _answer(self, answer: Response | Refusal) -> None:
        if not self.answer.done():
            self.answer.set_result(answer)

    def _headers(self, got: httpx2.Response) -> dict[str, str]:
        values = {name: got.headers[name] for name in _HEADERS_BACK if name in got.headers}
        return {name: self._upstream.without_key(v) for name, v in values.items() if v.isascii()}

    def _read_whole(self, got: httpx2.Response, body: bytes, call: Call | None) -> None:
        if not got.is_success:
            text = body.decode(errors="replace")
            self._meter.note("error", f"The provider answered {got.status_code}: {text}")
        elif call:
            call.reply.read(reply := _json_object(body))
            if not reply:  # in a form that we do not know, which the program may know
                call.reply.characters = len(body)
            self._meter.log(call, is_whole=True)

    async def _pass_stream(self, got: httpx2.Response, call: Call) -> None:
        async for raw in _events(got.aiter_bytes()):
            raw = self._upstream.without_key(raw)
            lines = [line[5:] for line in raw.splitlines() if line.startswith(b"data:")]
            data = b"\n".join(lines).strip()
            call.reply.read(event := _json_object(data))
            if call.reply.ended or data == b"[DONE]":
                self._meter.log(call, is_whole=True)
            if not (self._hides_usage and event.get("usage") and not event.get("choices")):
                self._chunks.put_nowait(raw)

    async def _queued(self) -> AsyncIterator[bytes]:
        while (chunk := await self._chunks.get()) is not None:
            yield chunk


async def _events(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """Cut a stream into whole server-sent events, each with the blank line that ends it."""
    pending = b""
    async for chunk in chunks:
        pending, start = pending + chunk, 0
        for end in _END_OF_EVENT.finditer(pending):
            yield pending[start : end.end()]
            start = end.end()
        pending = pending[start:]
    if pending:
        yield pending


def _json_object(data: bytes) -> dict[str, Any]:
    try:
        found = json.loads(data)
    except (ValueError, RecursionError):
        return {}
    return found if isinstance(found, dict) else {}
