"""Listens on loopback, prints the viewer's address, and serves until Ctrl-C."""

import contextlib
import logging
import os
import secrets
import socket
import threading
import webbrowser

import uvicorn

from fmlbench.errors import InputError
from fmlbench.store.layout import Store
from fmlbench.terminal import logger, note
from fmlbench.viewer.app import Viewer
from fmlbench.viewer.console import Console
from fmlbench.viewer.guard import Guard
from fmlbench.viewer.reader import Reader

_LOOPBACK = "127.0.0.1"
_LONGEST_REQUEST = 2**21  # a statement of the SQL console is part of its address


def serve(store: Store, console: Console, port: int, *, open_browser: bool) -> None:
    """Serve the viewer on this port, or for 0 on a free one."""
    with _listener(port) as listener, contextlib.suppress(KeyboardInterrupt):
        reader, token = Reader(store), secrets.token_hex(16)
        viewer = Viewer(reader, console, token)
        threading.Thread(target=viewer.warm_up, daemon=True).start()
        reader.look()  # new logs are compacted here, where the terminal shows the progress
        config = uvicorn.Config(
            Guard(viewer.app, token),
            http="h11",
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="error",
            proxy_headers=False,
            h11_max_incomplete_event_size=_LONGEST_REQUEST,
        )
        address = f"http://{_LOOPBACK}:{listener.getsockname()[1]}/?token={token}"
        print(address, flush=True)
        note(f"Showing {store.folder}. Ctrl-C stops the viewer.")
        logger.setLevel(logging.WARNING)  # the pages say what the queries' notes would
        if open_browser:
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        _Server(config, console).run([listener])


class _Server(uvicorn.Server):
    """A server that does not wait for a slow statement when it is told to stop."""

    def __init__(self, config: uvicorn.Config, console: Console) -> None:
        super().__init__(config)
        self._console = console

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._console.close()
        await super().shutdown(sockets)


def _listener(port: int) -> socket.socket:
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        raise InputError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0).lower()}. "
            "Choose another with --port, or leave --port out to get a free one."
        ) from None
    # Its connections inherit this. Without it, a small reply waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
