"""Serving the gateway from a thread of the harness."""

import asyncio
import socket
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

import uvicorn

from fmlbench.gateway.app import ModelApi
from fmlbench.gateway.hosts import Host
from fmlbench.gateway.meter import Meter
from fmlbench.gateway.tunnels import Tunnels
from fmlbench.gateway.upstream import Upstream

SECONDS_FOR_LAST_CALLS = 5
_SECONDS_TO_KEEP_IDLE = 24 * 3600  # a step may run between two calls on one connection


class Listeners(NamedTuple):
    """Two listening sockets, which may lie in the program's own network."""

    models: socket.socket
    tunnels: socket.socket


@contextmanager
def serving(
    listeners: Listeners,
    meter: Meter,
    token: str,
    upstream: Upstream | None,
    hosts: Collection[Host],
) -> Iterator[None]:
    """Serve the gateway during the block. After it, each call is in the log."""
    api = ModelApi(upstream, meter, token)
    config = uvicorn.Config(
        api.app,
        http="h11",
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="critical",
        timeout_keep_alive=_SECONDS_TO_KEEP_IDLE,
    )
    server = uvicorn.Server(config)

    async def serve() -> None:
        try:
            tunnels = await asyncio.start_server(
                Tunnels(hosts, meter).serve, sock=listeners.tunnels
            )
            await server.serve([listeners.models])
            tunnels.close()
        except Exception as fault:
            meter.stop(f"The gateway has failed: {fault!r}")
        finally:
            await api.close(SECONDS_FOR_LAST_CALLS)

    # Its connections inherit this. Without it, a small reply waits 40 ms for an acknowledgement.
    listeners.models.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with ThreadPoolExecutor(1) as thread:
        thread.submit(asyncio.run, serve())
        try:
            yield
        finally:
            server.should_exit = server.force_exit = True
