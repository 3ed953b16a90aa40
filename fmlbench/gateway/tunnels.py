"""The proxy through which a program reaches the hosts that are allowed, and no others."""

import asyncio
import contextlib
from collections.abc import Collection

from fmlbench.gateway.hosts import Host, read_host
from fmlbench.gateway.meter import Meter

_SECONDS_TO_CONNECT = 30
_CHUNK_BYTES = 2**16
_GONE = (OSError, asyncio.IncompleteReadError, asyncio.LimitOverrunError)


class Tunnels:
    """Answers CONNECT, which is how a client asks its HTTPS_PROXY for a host."""

    def __init__(self, hosts: Collection[Host], meter: Meter) -> None:
        self._hosts = hosts
        self._meter = meter

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.suppress(*_GONE, asyncio.CancelledError), contextlib.closing(writer):
            head = await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), _SECONDS_TO_CONNECT)
            method, target, *_ = *head.decode("latin-1").split(maxsplit=2), "", ""
            host = read_host(target) if method == "CONNECT" else None
            if host is None or host not in self._hosts:
                self._meter.note("refusal", f"{method} {target}: This host is not allowed.")
                writer.write(b"HTTP/1.1 403 This run has no network\r\nContent-Length: 0\r\n\r\n")
            else:
                await self._tunnel(host, reader, writer)

    async def _tunnel(
        self, host: Host, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        try:
            opening = asyncio.open_connection(host.name, host.port)
            far_reader, far_writer = await asyncio.wait_for(opening, _SECONDS_TO_CONNECT)
        except OSError as error:
            self._meter.note("error", f"{host.name}:{host.port} cannot be reached: {error!r}")
            writer.write(b"HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\n\r\n")
            return
        self._meter.note("connection", f"{host.name}:{host.port}")
        writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        with contextlib.closing(far_writer):
            await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))


async def _copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    while chunk := await source.read(_CHUNK_BYTES):
        sink.write(chunk)
        await sink.drain()
    sink.write_eof()
