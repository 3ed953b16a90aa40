"""The harness's end of `evaluate`: a Unix socket that answers one request at a time."""

import contextlib
import json
import os
import secrets
import shlex
import shutil
import socket
import time
from collections.abc import Callable
from pathlib import Path

from pydantic import BaseModel

_MAX_REQUEST_BYTES = 2**17
_SECONDS_TO_ASK = 10
_SECONDS_TO_LISTEN = 60


class EvaluateRequest(BaseModel):
    token: str
    idea: str = ""
    parent: int | None = None
    restore: int | None = None
    brief: bool = False


class EvaluateResponse(BaseModel):
    text: str
    status: int = 0
    files: list[tuple[str, str, str]] = []  # to write: path, kind, and content in Base64


class EvaluationServer:
    """Installs the `evaluate` command for one program, and listens for its calls.

    The command goes in `folder`, which the program may read, and the socket in `socket_dir`, which
    it may write.
    """

    def __init__(self, folder: Path, socket_dir: Path, copy: Path, python: Path) -> None:
        # Older Landlocks let any sandbox connect to any socket, but only this one read the token.
        self._token = secrets.token_hex(16)
        directions = {"token": self._token, "socket_dir": str(socket_dir), "copy": str(copy)}
        (folder / "server.json").write_text(json.dumps(directions))
        client = shutil.copy(Path(__file__).with_name("evaluate.py"), folder)
        line = shlex.join([str(python), "-I", "-S", str(client)])
        (folder / "evaluate").write_text(f'#!/bin/sh\nexec {line} "$@"\n')
        (folder / "evaluate").chmod(0o755)
        self._socket = socket.socket(socket.AF_UNIX)
        bind_in(socket_dir, "server.socket", self._socket)
        self._socket.listen()

    def fileno(self) -> int:
        return self._socket.fileno()

    def serve_one(self, answer: Callable[[EvaluateRequest], EvaluateResponse]) -> None:
        """Answer the call that is waiting. One that is malformed or lacks the token is dropped."""
        with self._socket.accept()[0] as connection:
            if request := self._request(connection):
                reply = json.dumps(answer(request).model_dump())
                connection.settimeout(_SECONDS_TO_LISTEN)
                with contextlib.suppress(OSError):  # it gave up waiting; the step stands
                    connection.sendall(reply.encode() + b"\n")

    def _request(self, connection: socket.socket) -> EvaluateRequest | None:
        line, deadline = b"", time.monotonic() + _SECONDS_TO_ASK
        try:
            while not line.endswith(b"\n"):
                connection.settimeout(max(deadline - time.monotonic(), 1e-6))
                line += (chunk := connection.recv(2**16))
                if not chunk or len(line) > _MAX_REQUEST_BYTES:
                    return None
            request = EvaluateRequest.model_validate(json.loads(line))
        except (OSError, ValueError, RecursionError):
            return None
        known = request.token.isascii() and secrets.compare_digest(request.token, self._token)
        return request if known else None

    def close(self) -> None:
        self._socket.close()


def bind_in(folder: Path, name: str, unix_socket: socket.socket) -> None:
    """Bind a socket in a folder, however long its path. An address may have only 107 bytes."""
    short_way = os.open(folder, os.O_RDONLY)
    try:
        unix_socket.bind(f"/proc/self/fd/{short_way}/{name}")
    finally:
        os.close(short_way)
