"""The supervisor: a small process that starts commands, watches them and clears up after them.

It reads one JSON request a line and answers each with a line. Being a process of its own, it is
still there to end a command when the harness has been killed, and its few megabytes do not show up
in the command's peak memory as the harness's would.
"""

import contextlib
import ctypes
import json
import os
import resource
import select
import signal
import sys
import time
from typing import Any, NoReturn

from fmlbench.execution.access import Access
from fmlbench.execution.capture import Capture
from fmlbench.execution.sandboxes import Sandbox, load_sandbox
from fmlbench.execution.usage import bytes_on_disk, descendants_use_more_than

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_POLL_SECONDS = 0.1
_REQUESTS = 0  # standard input
_STARTED = b"+"
_REPORT = 9  # the descriptor on which a command says that it has started
_SHUTDOWN_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGKILL, signal.SIGTERM)
_CLOCK_TICK_NS = 10**7  # file times lag the clock by up to this

_libc = ctypes.CDLL(None, use_errno=True)


def main() -> None:
    if sys.platform == "linux":
        # Orphans become our children instead of init's, however they detach themselves.
        _libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    wake_up, waker = os.pipe()
    os.set_blocking(waker, False)
    signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    for stop in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(stop, _exit_once)
    try:
        for line in sys.stdin.buffer:
            if line.endswith(b"\n"):
                print(json.dumps(_answer(json.loads(line), wake_up)), flush=True)
    finally:
        _end_descendants()
        os._exit(0)  # nobody is left to read what is buffered


def _exit_once(*_: object) -> NoReturn:
    for stop in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(stop, signal.SIG_IGN)
    raise SystemExit


def _answer(request: dict[str, Any], wake_up: int) -> dict[str, Any]:
    """Run one command, and return the fields of its `ProcessResult` or why it did not start."""
    sandbox = None
    if request["sandbox"] != "none":
        try:
            sandbox = load_sandbox(request["sandbox"])
            sandbox.prepare()
        except Exception as error:  # the bindings raise types of their own
            return {"failure": str(error)}
    return _Watch(request, wake_up).run(sandbox)


class _Watch:
    """One command, from its start until the last of its processes is gone."""

    def __init__(self, request: dict[str, Any], wake_up: int) -> None:
        self._request = request
        self._wake_up = wake_up
        self._exit_code: int | None = None
        self._cpu_seconds = 0.0
        self._max_rss_bytes = 0
        self._started_ns = time.time_ns() - _CLOCK_TICK_NS

    def run(self, sandbox: Sandbox | None) -> dict[str, Any]:
        (out, out_end), (err, err_end), (report, report_end) = os.pipe(), os.pipe(), os.pipe()
        started = time.monotonic()
        self._pid = os.fork()
        if self._pid == 0:
            _exec_in_child(self._request, sandbox, out_end, err_end, report_end)
        for end in (out_end, err_end, report_end):
            os.close(end)
        captures = {out: Capture(), err: Capture()}
        try:
            reported = os.read(report, 4096)
            limit_hit = self._watch(captures, started + self._request["timeout"])
            seconds = time.monotonic() - started
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._pid, signal.SIGKILL)
        while self._reap():
            # Most are dying already, and looking for the others is slow.
            if select.select([self._wake_up], [], [], 0.01)[0]:
                os.read(self._wake_up, 2**16)
            if time.monotonic() - started > seconds + 0.01:
                _kill_descendants()
        for pipe, capture in captures.items():
            os.set_blocking(pipe, False)
            with contextlib.suppress(BlockingIOError):
                while chunk := os.read(pipe, 2**16):
                    capture.add(chunk)
        for pipe in (out, err, report):
            os.close(pipe)
        if reported != _STARTED:
            return {"failure": reported.decode(errors="replace") or captures[err].text().strip()}
        if not limit_hit and (self._exit_code or seconds > _POLL_SECONDS):
            limit_hit = "output" if self._wrote_too_much(captures) else None
        if not limit_hit and any(self._exit_code in (-n, 128 + n) for n in _SHUTDOWN_SIGNALS):
            # A shutdown signals every process in turn. If ours follows, this was no crash.
            time.sleep(1)
        return {
            "exit_code": self._exit_code,
            "limit_hit": limit_hit,
            "seconds": seconds,
            "cpu_seconds": self._cpu_seconds,
            "max_rss_bytes": self._max_rss_bytes,
            "stdout": captures[out].text(),
            "stderr": captures[err].text(),
            "dropped_bytes": captures[out].dropped + captures[err].dropped,
        }

    def _watch(self, captures: dict[int, Capture], deadline: float) -> str | None:
        """Return when the command has ended, or with the name of the limit that it broke."""
        open_pipes = list(captures)
        next_look = time.monotonic() + _POLL_SECONDS
        while self._exit_code is None:
            left = deadline - time.monotonic()
            if left <= 0:
                return "timeout"
            if time.monotonic() > next_look:
                before = time.process_time()
                if (most := self._request["memory_bytes"]) and descendants_use_more_than(most):
                    return "memory"
                if self._wrote_too_much(captures):
                    return "output"
                # Looking takes at most a fiftieth of a core.
                pause = min(5, max(_POLL_SECONDS, 50 * (time.process_time() - before)))
                next_look = time.monotonic() + pause
            watched = [*open_pipes, self._wake_up, _REQUESTS]
            for ready in select.select(watched, [], [], min(left, _POLL_SECONDS))[0]:
                if ready == _REQUESTS:  # no request comes during a command: the harness is gone
                    raise SystemExit
                chunk = os.read(ready, 2**16)
                if ready == self._wake_up:
                    self._reap()
                elif chunk:
                    captures[ready].add(chunk)
                else:
                    open_pipes.remove(ready)
        return None

    def _wrote_too_much(self, captures: dict[int, Capture]) -> bool:
        if not (most := self._request["output_bytes"]):
            return False
        written = bytes_on_disk(self._request["access"]["writable"], self._started_ns)
        return bool(written + sum(capture.size for capture in captures.values()) > most)

    def _reap(self) -> bool:
        """Collect the children that have ended, and say whether any are left."""
        while True:
            try:
                pid, status, usage = os.wait4(-1, os.WNOHANG)
            except ChildProcessError:
                return False
            if pid == 0:
                return True
            self._cpu_seconds += usage.ru_utime + usage.ru_stime
            peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
            self._max_rss_bytes = max(self._max_rss_bytes, peak)
            if pid == self._pid:
                self._exit_code = os.waitstatus_to_exitcode(status)


def _exec_in_child(
    request: dict[str, Any], sandbox: Sandbox | None, out: int, err: int, report: int
) -> NoReturn:
    """Turn the forked child into the command, within its limits and its sandbox."""
    try:
        signal.set_wakeup_fd(-1)
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them; exec keeps that
            signal.signal(number, signal.SIG_DFL)
        os.setsid()
        if sys.platform == "linux":
            _libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(out, 1)
        os.dup2(err, 2)
        os.chdir(request["folder"])
        report = os.dup2(report, _REPORT)
        os.set_inheritable(report, True)
        _set_limits(request["output_bytes"])
        # Said from inside the sandbox, so that a fault of the sandbox is not taken for a crash.
        announce = f"printf {_STARTED.decode()} >&{_REPORT}; exec {_REPORT}>&-"
        argv = ["/bin/sh", "-c", f"{announce}; {request['line']}"]
        if sandbox:
            given = request["access"]
            lists = {name: tuple(v) for name, v in given.items() if isinstance(v, list)}
            argv = sandbox.enter(Access(**given | lists), argv)
        os.execve(argv[0], argv, request["env"])
    except BaseException as error:
        os.write(report, f"{type(error).__name__}: {error}".encode())
    finally:
        os._exit(127)


def _set_limits(output_bytes: int | None) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(ValueError):  # the user's own limit is lower
        if output_bytes:
            resource.setrlimit(resource.RLIMIT_FSIZE, (output_bytes, output_bytes))
    # When memory runs out, the kernel should take the command and not the harness.
    with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as preference:
        preference.write("1000")


def _kill_descendants() -> None:
    import psutil

    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error, OSError):
            # Its whole group too: that is atomic, so no chain of forks outruns it.
            if (group := os.getpgid(process.pid)) != os.getpgrp():
                os.killpg(group, signal.SIGKILL)
            process.kill()
    time.sleep(0.002)


def _end_descendants() -> None:
    with contextlib.suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                _kill_descendants()


if __name__ == "__main__":
    main()
