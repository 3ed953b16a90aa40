"""Several runs at once, each in a process of its own, since agents may keep global state."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Sequence
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess

from fmlbench.errors import FmlbenchError
from fmlbench.lab.interrupts import termination_as_interrupt
from fmlbench.runner.job import Job, JobEnded, Listener, run_job
from fmlbench.terminal import use_plain_lines


def run_jobs(jobs: Sequence[Job], at_once: int, listener: Listener) -> None:
    with termination_as_interrupt():
        if min(at_once, len(jobs)) > 1:
            _run_in_processes(jobs, at_once, listener)
        else:
            for job in jobs:
                run_job(job, listener)


def _run_in_processes(jobs: Sequence[Job], at_once: int, listener: Listener) -> None:
    context = multiprocessing.get_context("spawn")
    waiting = deque(jobs)
    running: dict[Connection, BaseProcess] = {}
    run_ids: dict[Connection, str | None] = {}
    try:
        while waiting or running:
            while waiting and len(running) < at_once:
                reports, sender = context.Pipe(duplex=False)
                process = context.Process(target=_child, args=(waiting.popleft(), sender))
                process.start()
                running[reports] = process
                sender.close()
            for ready in wait(list(running)):
                assert isinstance(ready, Connection)
                try:
                    report = ready.recv()
                except EOFError:
                    died = FmlbenchError("The run's process died. Its steps so far are kept.")
                    report = JobEnded(run_ids.get(ready), died)
                run_ids[ready] = report.run_id
                listener(report)
                if isinstance(report, JobEnded):
                    running.pop(ready).join()
                    ready.close()
    finally:
        for unfinished in running.values():
            unfinished.terminate()
        for unfinished in running.values():
            unfinished.join()


def _child(job: Job, sender: Connection) -> None:
    use_plain_lines()
    # Ctrl-C reaches every process; the parent alone acts on it, so that each run stops only once.
    signal.signal(signal.SIGINT, lambda *_: None)
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    try:
        with termination_as_interrupt():
            run_job(job, sender.send)
    except (KeyboardInterrupt, BrokenPipeError):
        pass


def _stop_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)
