"""A job in a process of its own, since agents may keep global state."""

import contextlib
import os
import subprocess
import sys
import time
from dataclasses import replace
from multiprocessing import Pipe
from typing import Any

from fmlbench.execution.machine import thread_variables
from fmlbench.keys import known_secrets, without_secrets
from fmlbench.scheduler.backends.slots import ResourceSlot
from fmlbench.scheduler.job import Job, JobEnded, Printed, Report, StepReport, WorkerLost
from fmlbench.text import decode_output

SECONDS_TO_STOP = 30
_CHUNK = 2**20


class JobProcess:
    """Runs `child.py` on one job, and gathers its reports and what it prints.

    After each step the run waits for `go_on`, so whoever hears of the step can stop it there.
    A job that runs `alone` may read our standard input.
    """

    def __init__(self, job: Job, slot: ResourceSlot, *, alone: bool) -> None:
        self._connection, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [
                    sys.executable,
                    "-Pu",
                    "-m",
                    "fmlbench.scheduler.backends.child",
                    str(theirs.fileno()),
                ],
                env=os.environ | slot.variables | thread_variables(job.options.threads),
                pass_fds=[theirs.fileno()],
                stdin=None if alone else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                bufsize=0,
            )
        assert self._process.stdout
        self._output = self._process.stdout
        os.set_blocking(self._output.fileno(), False)
        self._unfinished_line = b""
        self._run_id = job.resume
        self._unanswered = 0
        self._deadline: float | None = None
        self._send((job, slot.cores, [os.path.abspath(folder) for folder in sys.path]))

    @property
    def pipes(self) -> list[Any]:
        """One of these turns readable when there are reports."""
        return [self._connection, self._output]

    def reports(self) -> list[Report]:
        """Return what has happened since the last call. A `JobEnded` is the last of all."""
        if self._deadline and time.monotonic() > self._deadline:
            self._process.kill()
        gone, ended = self._process.poll() is not None, None
        heard = self._printed()
        try:
            while not ended and self._connection.poll():
                if isinstance(report := self._connection.recv(), StepReport):
                    self._run_id = report.run_id
                    self._unanswered += 1
                    heard.append(report)
                else:
                    ended = replace(report, run_id=report.run_id or self._run_id)
        except (EOFError, OSError):
            gone = True
        if not (ended or gone):
            return heard
        heard += self._wait_for_exit()
        code = self._process.returncode
        how = f"signal {-code}" if code < 0 else f"exit status {code}"
        lost = WorkerLost(f"The run's process died ({how}). Its steps so far are kept.")
        return [*heard, ended or JobEnded(self._run_id, lost)]

    def go_on(self) -> None:
        while self._unanswered and not self._deadline:
            self._unanswered -= 1
            self._send(True)

    def stop(self) -> None:
        """Ask the run to end as interrupted. One that does not is killed."""
        if not self._deadline:
            self._deadline = time.monotonic() + SECONDS_TO_STOP
            self._process.terminate()

    def close(self) -> None:
        self.stop()
        self._wait_for_exit()

    def _send(self, message: object) -> None:
        with contextlib.suppress(OSError):  # `reports` will say that it died
            self._connection.send(message)

    def _wait_for_exit(self) -> list[Report]:
        if self._connection.closed:
            return []
        try:
            self._process.wait(SECONDS_TO_STOP)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        lines = self._printed(last=True)
        self._connection.close()
        self._output.close()
        return lines

    def _printed(self, last: bool = False) -> list[Report]:
        text = self._unfinished_line + (self._output.read(_CHUNK) or b"")
        *lines, self._unfinished_line = text.split(b"\n")
        if self._unfinished_line and (last or len(self._unfinished_line) > _CHUNK):
            lines, self._unfinished_line = [*lines, self._unfinished_line], b""
        secrets = known_secrets() if lines else {}
        return [Printed(without_secrets(decode_output(line), secrets)) for line in lines]
