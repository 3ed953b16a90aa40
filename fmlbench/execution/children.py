"""The supervisor's children: collecting those that have ended, and ending the rest."""

import contextlib
import os
import select
import signal
import sys
import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import psutil


class Children:
    """The processes of one command, and the CPU time and memory that they take up.

    They are all the processes below the supervisor but the `spared` ones, which outlast commands.
    `wake_up` becomes readable when a child ends.
    """

    def __init__(self, wake_up: int, spared: set[int]) -> None:
        self.wake_up = wake_up
        self.spared = spared
        self.exit_codes: dict[int, int] = {}
        self.forget_usage()

    def forget_usage(self) -> None:
        self.max_rss_bytes = 0
        self._ended_seconds = 0.0
        self._measured_seconds = 0.0
        self._own_seconds: dict[psutil.Process, float] = {}

    @property
    def cpu_seconds(self) -> float:
        """The CPU time of the processes that have ended, and of the others when last measured."""
        return max(self._ended_seconds, self._measured_seconds)

    def measure(self, living: list["psutil.Process"]) -> None:
        """Read the CPU time of the command's living processes, of which parents come first."""
        import psutil

        total = self._ended_seconds
        for process in living:
            with contextlib.suppress(psutil.Error):
                times = process.cpu_times()
                self._own_seconds[process] = times.user + times.system
                total += times.user + times.system + times.children_user + times.children_system
        # The kernel forgets the time of a child that its parent does not wait for.
        self._measured_seconds = max(total, sum(self._own_seconds.values()))

    def of_command(self) -> list["psutil.Process"]:
        import psutil

        below = psutil.Process().children(recursive=True)
        return [process for process in below if process.pid not in self.spared]

    def reap(self) -> bool:
        """Collect the children that have ended, and say whether the command has any left."""
        while True:
            try:
                pid, status, usage = os.wait4(-1, os.WNOHANG)
            except ChildProcessError:
                return False
            if pid == 0:
                # No chain of forks slips through: its first link is listed until we collect it.
                return not self.spared or bool(self.of_command())
            if pid in self.spared:
                self.spared.remove(pid)
                continue
            self.exit_codes[pid] = os.waitstatus_to_exitcode(status)
            self._ended_seconds += usage.ru_utime + usage.ru_stime
            peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
            self.max_rss_bytes = max(self.max_rss_bytes, peak)

    def end_all(self) -> None:
        """Kill and collect all that is left of the command."""
        started = time.monotonic()
        while self.reap():
            # Most are dying already, and looking for the others is slow.
            if select.select([self.wake_up], [], [], 0.01)[0]:
                os.read(self.wake_up, 2**16)
            if time.monotonic() - started > 0.01:
                self._kill()

    def _kill(self) -> None:
        import psutil

        for process in self.of_command():
            with contextlib.suppress(psutil.Error, OSError):
                # Its whole group too: that is atomic, so no chain of forks outruns it.
                if (group := os.getpgid(process.pid)) != os.getpgrp():
                    os.killpg(group, signal.SIGKILL)
                process.kill()
        time.sleep(0.002)
