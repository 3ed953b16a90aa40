"""How the supervisor starts a shell command, within its limits and its sandbox."""

import contextlib
import ctypes
import os
import resource
import signal
import sys
from functools import cache
from typing import Any, NamedTuple, NoReturn

from fmlbench.execution.access import Access
from fmlbench.execution.apptainer import Container, setting_home
from fmlbench.execution.sandboxes import Sandbox
from fmlbench.execution.shell import find_bash, shell_command

STARTED = b"+"
_REPORT = 9  # the descriptor on which a command says that it has started
_PR_SET_PDEATHSIG = 1

libc = ctypes.CDLL(None, use_errno=True)


class Launch(NamedTuple):
    """A command that is about to start: the fields of its `Command`, and its sandbox."""

    request: dict[str, Any]
    sandbox: Sandbox | None

    @property
    def access(self) -> Access:
        given = self.request["access"]
        lists = {name: tuple(v) for name, v in given.items() if isinstance(v, list)}
        return Access(**given | lists)

    def start(self, line: str, out: int, err: int, report: int) -> int:
        """Start a shell that runs `line`, and return the id of the group that it leads.

        It writes `STARTED` to `report`, or else why it could not start.
        """
        if self.request["container"]:
            _lifeline()  # made here, so that the supervisor holds it
        if pid := os.fork():
            return pid
        self._exec(line, out, err, report)

    def _exec(self, line: str, out: int, err: int, report: int) -> NoReturn:
        try:
            signal.set_wakeup_fd(-1)
            for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them; exec keeps that
                signal.signal(number, signal.SIG_DFL)
            os.setsid()
            if sys.platform == "linux":
                libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            os.dup2(out, 1)
            os.dup2(err, 2)
            os.chdir(self.request["folder"])
            report = os.dup2(report, _REPORT)
            os.set_inheritable(report, True)
            _set_limits(self.request["output_bytes"])
            # Said from inside the sandbox, so that a fault of the sandbox is not taken for a crash.
            announce = f"printf {STARTED.decode()} >&{_REPORT}; exec {_REPORT}>&-"
            argv, variables = self._enter(announce, line)
            os.execve(argv[0], argv, variables)
        except BaseException as error:
            os.write(report, os.fsencode(f"{type(error).__name__}: {error}"))
        finally:
            os._exit(127)

    def _enter(self, first: str, line: str) -> tuple[list[str], dict[str, str]]:
        """Return what to execute, and with which variables, to be in the image or the sandbox."""
        variables = self.request["env"]
        if self.request["container"]:
            _end_session_with_the_supervisor()
            container = Container(*self.request["container"])
            argv = shell_command(f"{setting_home(variables)}; {first}", line, container.bash)
            argv = container.command(self.access, argv, confined=self.request["sandbox"] != "none")
            return argv, container.variables(variables)
        argv = shell_command(first, line, find_bash())
        return self.sandbox.enter(self.access, argv) if self.sandbox else argv, variables


def kill_group(leader: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


@cache
def _lifeline() -> int:
    """Return the reading end of a pipe that stays open for as long as the supervisor lives."""
    return os.pipe()[0]


def _end_session_with_the_supervisor() -> None:
    """Fork a process that kills all others of our session if the supervisor is killed.

    Apptainer clears the signal that a parent's death sends, and its helpers never had it.
    """
    if os.fork():
        return
    try:
        os.dup2(_lifeline(), 0)
        os.closerange(1, max(map(int, os.listdir("/proc/self/fd"))) + 1)
        os.read(0, 1)
        for _ in range(2):  # one may have been starting another
            for pid in map(int, filter(str.isdecimal, os.listdir("/proc"))):
                with contextlib.suppress(OSError):
                    if pid != os.getpid() and os.getsid(pid) == os.getsid(0):
                        os.kill(pid, signal.SIGKILL)
    finally:
        os._exit(0)


def _set_limits(output_bytes: int | None) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(ValueError):  # the user's own limit is lower
        if output_bytes:
            resource.setrlimit(resource.RLIMIT_FSIZE, (output_bytes, output_bytes))
    # When memory runs out, the kernel should take the command and not the harness.
    with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as preference:
        preference.write("1000")
