"""The supervisor: a small process that starts commands, watches them and clears up after them.

It reads one JSON request a line and answers each with a line. Being a process of its own, it is
still there to end a command when the harness has been killed, and its few megabytes do not show up
in the command's peak memory as the harness's would.
"""

import contextlib
import json
import os
import select
import signal
import sys
import time
from typing import Any, NoReturn

from fmlbench.execution.capture import Capture, LiveOutput
from fmlbench.execution.children import Children
from fmlbench.execution.launch import STARTED, Launch, kill_group, libc
from fmlbench.execution.sandboxes import load_sandbox
from fmlbench.execution.usage import bytes_on_disk, use_more_memory_than
from fmlbench.execution.warm.starts import WarmStarts

_PR_SET_CHILD_SUBREAPER = 36
_POLL_SECONDS = 0.1
_HARNESS_POLL_SECONDS = 0.5
_REQUESTS = 0  # standard input
_SHUTDOWN_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGKILL, signal.SIGTERM)
_CLOCK_TICK_NS = 10**7  # file times lag the clock by up to this


def main() -> None:
    if sys.platform == "linux":
        # Orphans become our children instead of init's, however they detach themselves.
        libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    wake_up, waker = os.pipe()
    os.set_blocking(waker, False)
    signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    for stop in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(stop, _exit_once)
    _exit_with_the_harness()
    try:
        _serve(wake_up)
    finally:
        Children(wake_up, spared=set()).end_all()
        os._exit(0)  # nobody is left to read what is buffered


def _exit_with_the_harness() -> None:
    """Keep looking whether our parent lives, since its forks would hold our input open."""
    harness = os.getppid()
    signal.signal(signal.SIGALRM, lambda *_: os.getppid() == harness or _exit_once())
    signal.setitimer(signal.ITIMER_REAL, _HARNESS_POLL_SECONDS, _HARNESS_POLL_SECONDS)


def _serve(wake_up: int) -> None:
    warm = WarmStarts()
    try:
        for line in sys.stdin.buffer:
            if line.endswith(b"\n"):
                answer = _answer(json.loads(line), Children(wake_up, warm.pids), warm)
                print(json.dumps(answer), flush=True)
    finally:
        _exit_once()  # so that no late signal cuts the clearing up short


def _exit_once(*_: object) -> NoReturn:
    for stop in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGALRM):
        signal.signal(stop, signal.SIG_IGN)
    raise SystemExit


def _answer(request: dict[str, Any], children: Children, warm: WarmStarts) -> dict[str, Any]:
    """Run one command, and return the fields of its `ProcessResult` or why it did not start.

    A request to warm up runs nothing, and is answered with why the command will start cold, if so.
    """
    sandbox = None
    if request["sandbox"] != "none" and not request["container"]:
        try:
            sandbox = load_sandbox(request["sandbox"])
            sandbox.prepare()
        except Exception as error:  # the bindings raise types of their own
            return {"failure": str(error)}
    launch = Launch(request, sandbox)
    if request["warm_up"]:
        return {"why_cold": warm.warm_up(launch, children)}
    return _Watch(launch, children).run(warm)


class _Watch:
    """One command, from its start until the last of its processes is gone."""

    def __init__(self, launch: Launch, children: Children) -> None:
        self._launch = launch
        self._request = launch.request
        self._children = children
        self._started_ns = time.time_ns() - _CLOCK_TICK_NS

    def run(self, warm: WarmStarts) -> dict[str, Any]:
        (out, out_end), (err, err_end) = os.pipe(), os.pipe()
        captures = {out: Capture(), err: Capture()}
        started = time.monotonic()
        warm_groups = warm.start(self._launch, self._children, out_end, err_end)
        if warm_groups:
            groups, reported = warm_groups, STARTED
        else:
            groups, reported = self._start_cold(out_end, err_end)
        os.close(out_end)
        os.close(err_end)
        try:
            limit_hit = self._watch(groups[0], captures, started + self._request["timeout"])
            seconds = time.monotonic() - started
        finally:
            for group in groups:
                kill_group(group)
        self._children.end_all()
        _read_the_rest(captures)
        if reported != STARTED:
            return {"failure": reported.decode(errors="replace") or captures[err].text().strip()}
        exit_code = self._children.exit_codes[groups[0]]
        if not limit_hit and self._used_too_much_cpu():
            limit_hit = "cpu"
        if not limit_hit and (exit_code or seconds > _POLL_SECONDS):
            limit_hit = "output" if self._wrote_too_much(captures) else None
        if not limit_hit and any(exit_code in (-n, 128 + n) for n in _SHUTDOWN_SIGNALS):
            # A shutdown signals every process in turn. If ours follows, this was no crash.
            time.sleep(1)
        return {
            "exit_code": exit_code,
            "limit_hit": limit_hit,
            "seconds": seconds,
            "cpu_seconds": self._children.cpu_seconds,
            "max_rss_bytes": self._children.max_rss_bytes,
            "stdout": captures[out].text(),
            "stderr": captures[err].text(),
            "dropped_bytes": captures[out].dropped + captures[err].dropped,
            "warm": bool(warm_groups),
        }

    def _start_cold(self, out: int, err: int) -> tuple[list[int], bytes]:
        """Start the command's shell. Return its process group, and what it reported."""
        report, report_end = os.pipe()
        group = self._launch.start(self._request["line"], out, err, report_end)
        os.close(report_end)
        with open(report, "rb", buffering=0) as reports:
            return [group], reports.read(4096)

    def _watch(self, pid: int, captures: dict[int, Capture], deadline: float) -> str | None:
        """Return when the process has ended, or with the name of the limit that was broken."""
        open_pipes = list(captures)
        next_look = time.monotonic() + _POLL_SECONDS
        live = LiveOutput(self._request["live_file"])
        while pid not in self._children.exit_codes:
            live.write_if_due()
            left = deadline - time.monotonic()
            if left <= 0:
                return "timeout"
            if time.monotonic() > next_look:
                before = time.process_time()
                if limit_hit := self._broken_limit(captures):
                    return limit_hit
                # Looking takes at most a fiftieth of a core.
                pause = min(5, max(_POLL_SECONDS, 50 * (time.process_time() - before)))
                next_look = time.monotonic() + pause
            watched = [*open_pipes, self._children.wake_up, _REQUESTS]
            for ready in select.select(watched, [], [], min(left, _POLL_SECONDS))[0]:
                if ready == _REQUESTS:  # no request comes during a command: the harness is gone
                    raise SystemExit
                chunk = os.read(ready, 2**16)
                if ready == self._children.wake_up:
                    self._children.reap()
                elif chunk:
                    captures[ready].add(chunk)
                    live.add(chunk, ready)
                else:
                    open_pipes.remove(ready)
        return None

    def _broken_limit(self, captures: dict[int, Capture]) -> str | None:
        most_memory = self._request["memory_bytes"]
        if most_memory or self._request["cpu_seconds"]:
            processes = self._children.of_command()
            self._children.measure(processes)
            if self._used_too_much_cpu():
                return "cpu"
            if most_memory and use_more_memory_than(processes, most_memory):
                return "memory"
        return "output" if self._wrote_too_much(captures) else None

    def _used_too_much_cpu(self) -> bool:
        most = self._request["cpu_seconds"]
        return bool(most and self._children.cpu_seconds > most)

    def _wrote_too_much(self, captures: dict[int, Capture]) -> bool:
        if not (most := self._request["output_bytes"]):
            return False
        written = bytes_on_disk(self._request["access"]["writable"], self._started_ns)
        return bool(written + sum(capture.size for capture in captures.values()) > most)


def _read_the_rest(captures: dict[int, Capture]) -> None:
    """Empty and close the pipes of a command that has ended."""
    for pipe, capture in captures.items():
        os.set_blocking(pipe, False)
        with contextlib.suppress(BlockingIOError):
            while chunk := os.read(pipe, 2**16):
                capture.add(chunk)
        os.close(pipe)


if __name__ == "__main__":
    main()
