"""The one interface through which a task's commands run."""

import contextlib
import dataclasses
import json
import os
import select
import site
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fmlbench.errors import FmlbenchError
from fmlbench.events import Limit
from fmlbench.execution.access import Access
from fmlbench.places import is_trial

# All that a command inherits. Keys, tokens and proxies are not among them.
_INHERITED = (
    "CUDA_DEVICE_ORDER",
    "CUDA_HOME",
    "CUDA_VISIBLE_DEVICES",
    "LD_LIBRARY_PATH",
    "MKL_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_CORETYPE",
    "OPENBLAS_NUM_THREADS",
)
_FIXED = {
    "LANG": "C.UTF-8",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONHASHSEED": "0",
    "PYTHONUNBUFFERED": "1",
    "PYTHONUTF8": "1",
}
_POLL_SECONDS = 0.2


@dataclass(frozen=True)
class Command:
    """A shell command, with its limits and its sandbox.

    `output_bytes` bounds what it prints and what it writes to its writable folders, together.
    `timeout` is wall time, and `cpu_seconds` the CPU time of all its processes. `preload` names the
    modules for a warm start.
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


def allowed_environment(bin_folder: Path, home: Path) -> dict[str, str]:
    """Return the environment variables that every command starts from."""
    inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    path = os.pathsep.join([str(bin_folder), os.environ.get("PATH", os.defpath)])
    if is_trial():
        inherited["FMLBENCH_TRIAL"] = "1"
    if site.ENABLE_USER_SITE:  # or it would be looked for in the new home
        inherited["PYTHONUSERBASE"] = site.getuserbase()
    return inherited | _FIXED | {"PATH": path, "HOME": str(home), "TMPDIR": str(home)}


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
            while not select.select([self._process.stdout], [], [], _POLL_SECONDS)[0]:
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
