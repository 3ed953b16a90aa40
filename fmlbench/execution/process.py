"""The one interface through which a task's commands run."""

import contextlib
import dataclasses
import json
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

from fmlbench.errors import FmlbenchError
from fmlbench.events import Limit
from fmlbench.execution.access import Access
from fmlbench.execution.apptainer import Container

_POLL_SECONDS = 0.2


@dataclass(frozen=True)
class Command:
    """A shell command, with its limits and its sandbox.

    `output_bytes` bounds what it prints and what it writes to its writable folders, together.
    `timeout` is wall time, and `cpu_seconds` the CPU time of all its processes. `preload` names the
    modules for a warm start. With a `container`, Apptainer takes the place of any sandbox.
    """

    line: str
    folder: Path
    env: Mapping[str, str]
    timeout: float
    sandbox: str = "none"
    access: Access = dataclasses.field(default_factory=lambda: Access((), ()))
    memory_bytes: int | None = None
    output_bytes: int | None = None
    cpu_seconds: float | None = None
    preload: tuple[str, ...] = ()
    live_file: str | None = None  # kept up to date with the end of its output
    container: Container | None = None


@dataclass(frozen=True)
class ProcessResult:
    """How a command ended.

    Of a long output it has the start and the end. A signal's number is a negative exit code.
    """

    exit_code: int
    limit_hit: Limit | None
    seconds: float
    cpu_seconds: float
    max_rss_bytes: int
    stdout: str
    stderr: str
    dropped_bytes: int
    warm: bool

    @property
    def succeeded(self) -> bool:
        return self.exit_code == 0 and self.limit_hit is None


class CommandAborted(FmlbenchError):
    """The command was stopped from outside, so its outcome says nothing about it."""


class Supervisor:
    """Runs one command at a time, through the process of `supervisor.py`."""

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "fmlbench.execution.supervisor"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )

    def run(self, command: Command) -> ProcessResult:
        """Run a command to its end. Raises `CommandAborted` where it has no result."""
        return ProcessResult(**self._ask(command, warm_up=False))

    def warm_up(self, command: Command) -> str | None:
        """Import a command's `preload`, unless that is done. Return why it starts cold, if it does.

        The imports run outside the sandbox, so the command's home must hold no candidate's files.
        """
        why_cold: str | None = self._ask(command, warm_up=True)["why_cold"]
        return why_cold

    def _ask(self, command: Command, *, warm_up: bool) -> dict[str, Any]:
        assert self._process.stdin
        assert self._process.stdout
        request = vars(command) | {
            "folder": str(command.folder),
            "env": dict(command.env),
            "access": vars(command.access),
            "warm_up": warm_up,
        }
        try:
            self._process.stdin.write(json.dumps(request).encode() + b"\n")
            self._process.stdin.flush()
            # One long wait would sleep through a signal that another thread happens to take.
            while not wait([self._process.stdout.fileno()], _POLL_SECONDS):
                pass
            reply = self._process.stdout.readline()
        except (BrokenPipeError, ValueError):
            reply = b""
        if not reply.endswith(b"\n"):
            raise CommandAborted(f"`{command.line}` was stopped from outside.")
        answer: dict[str, Any] = json.loads(reply)
        if "failure" in answer:
            raise CommandAborted(f"Could not start `{command.line}`: {answer['failure']}")
        return answer

    def stop(self) -> None:
        """End the running command, if any. Safe to call from another thread."""
        self._process.terminate()

    def close(self) -> None:
        self.stop()
        # Before waiting: it can miss the signal as it goes to read, but not the pipe's end.
        for pipe in (self._process.stdin, self._process.stdout):
            with contextlib.suppress(OSError):
                assert pipe
                pipe.close()
        self._process.wait()
