"""One warm process, as the supervisor starts it and gives it orders."""

import json
import os
import socket
import subprocess
from pathlib import Path
from typing import Any

from fmlbench.execution.launch import Launch, kill_group
from fmlbench.execution.warm.placeholder import Placeholder, StartReport
from fmlbench.execution.warm.server import READY

_SERVER = Path(__file__).with_name("server.py")
# It runs in a namespace of its own, which leaves `__main__` empty for the stage's script.
_SERVE = "exec(__import__('sys').argv.pop(1), {'__name__': 'warm'})"
_IMPORT_SECONDS = 300


class WarmProcess:
    """A process of the task's Python, which runs `server.py`. Any failure raises `OSError`."""

    def __init__(self, launch: Launch, command: str, variables: dict[str, str]) -> None:
        place: dict[str, Any] = {"cwd": variables["HOME"], "env": variables}
        ask = [command, "-c", "import sys; print(sys.executable)"]
        python = os.fsdecode(subprocess.run(ask, capture_output=True, **place).stdout.strip())
        source = f"{_SERVER.read_text(encoding='utf-8')}\nmain()"
        self._socket, theirs = socket.socketpair()
        placeholder = Placeholder(launch)
        with theirs:
            self._process = subprocess.Popen(
                [python, "-c", _SERVE, source, *launch.request["preload"]],
                # By way of the sandbox, so that /proc/self/exe is read-only to a stage.
                executable=placeholder.root + os.path.realpath(python),
                stdin=subprocess.DEVNULL,
                stdout=theirs.fileno(),
                stderr=theirs.fileno(),
                start_new_session=True,
                **place,
            )
        self.pid = self._process.pid
        self._wait_until_ready()
        kill_group(placeholder.group)
        with open(os.devnull, "wb") as nowhere:  # a trial, since containers forbid parts of it
            for group in self.fork(launch, [], nowhere.fileno(), nowhere.fileno()):
                kill_group(group)

    def fork(self, launch: Launch, argv: list[str], out: int, err: int) -> list[int]:
        """Run a script in the command's sandbox. Return its group, and the placeholder's."""
        placeholder = Placeholder(launch)
        ruleset, program = None, b""
        if launch.sandbox:
            ruleset, program = launch.sandbox.restrictions(launch.access, placeholder.root)
        order = {
            "argv": argv,
            "folder": launch.request["folder"],
            "placeholder": placeholder.pid,
            "namespaces": placeholder.namespaces(),
            "confined": launch.sandbox is not None,
            "seccomp_program": program.hex(),
        }
        report = StartReport()
        rulesets = [] if ruleset is None else [ruleset]
        try:
            descriptors = [report.descriptor, out, err, *rulesets]
            socket.send_fds(self._socket, [json.dumps(order).encode() + b"\n"], descriptors)
        finally:
            for descriptor in rulesets:
                os.close(descriptor)
        return [report.sender(), placeholder.group]

    def _wait_until_ready(self) -> None:
        self._socket.settimeout(_IMPORT_SECONDS)
        printed = b""
        while not printed.endswith(READY):
            if not (chunk := self._socket.recv(2**16)):
                last_line = printed.decode(errors="replace").strip().rpartition("\n")[2]
                raise OSError(last_line or "importing the `preload` modules ended Python")
            printed += chunk
