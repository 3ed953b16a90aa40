"""One life of the program's process."""

import contextlib
import dataclasses
import math
import os
import shlex
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import wait
from pathlib import Path

from fmlbench.execution.process import Command, ProcessResult, Supervisor

_SECONDS_AFTER_SIGINT = 5
_PIPE_BYTES = 2**20  # the most that a pipe holds


class Launch:
    """Starts the program, with the prompt as its standard input.

    Its output comes through a named pipe, which makes it wait when the harness lags. `pipes` is a
    new folder for such pipes, which the command must be allowed to write. `first` is a
    command that runs before it in the same sandbox, and must succeed.
    """

    def __init__(self, command: Command, prompt: Path, pipes: Path, first: str = ":") -> None:
        paths = pipes / "output", pipes / "interrupt"
        self._output, self._interrupt_pipe = map(_new_pipe, paths)
        stdin, stdout, interrupt = (shlex.quote(str(path)) for path in (prompt, *paths))
        # The signal is sent from inside, where the program's process id is known.
        interrupter = f"( (read _ <{interrupt} && kill -INT $$) >/dev/null 2>&1 & )"
        line = f"{first} || exit; {interrupter}; exec {command.line} <{stdin} >{stdout}"
        self._deadline = math.inf
        self._supervisor = Supervisor()
        self._thread = ThreadPoolExecutor(1)
        self._future = self._thread.submit(
            self._supervisor.run, dataclasses.replace(command, line=line)
        )

    def fileno(self) -> int:
        return self._output

    def read(self) -> bytes:
        try:
            return os.read(self._output, _PIPE_BYTES)
        except BlockingIOError:
            return b""

    def finished(self) -> ProcessResult | None:
        return self._future.result() if self._future.done() else None

    def interrupt(self) -> Iterator[bytes]:
        """Send SIGINT, on which a program reports its tokens, and yield its last output."""
        with contextlib.suppress(BlockingIOError):
            os.write(self._interrupt_pipe, b"\n")
        self._deadline = min(self._deadline, time.monotonic() + _SECONDS_AFTER_SIGINT)
        while not self._future.done() and time.monotonic() < self._deadline:
            wait([self.fileno()], 0.05)
            yield self.read()
        yield self.read()

    def close(self) -> None:
        """End it and all that it started."""
        try:
            for _ in self.interrupt():  # so that it can call off work in its cloud
                pass
        finally:
            self._supervisor.stop()
            self._thread.shutdown()
            self._supervisor.close()
            os.close(self._output)
            os.close(self._interrupt_pipe)


def _new_pipe(path: Path) -> int:
    os.mkfifo(path)
    return os.open(path, os.O_RDWR | os.O_NONBLOCK)  # for both, so that it never reads as closed
