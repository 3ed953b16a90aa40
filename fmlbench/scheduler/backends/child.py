"""The program that runs one job for a `JobProcess`."""

import contextlib
import os
import signal
import sys
import threading
from multiprocessing.connection import Connection


def main() -> None:
    # Ctrl-C reaches every process; the parent alone acts on it, so that each run stops only once.
    signal.signal(signal.SIGINT, lambda *_: None)
    from fmlbench.execution.interrupts import (
        Terminated,
        raise_if_terminated,
        termination_as_interrupt,
    )
    from fmlbench.execution.machine import hardware
    from fmlbench.scheduler.job import JobEnded, Report, StepReport, run_job

    parent = Connection(int(sys.argv.pop()))
    os.set_inheritable(parent.fileno(), False)
    job, cores, import_path = parent.recv()
    # The agent may lie in a package that the caller finds beside its own script.
    sys.path += [folder for folder in import_path if folder not in sys.path]
    may_go_on = threading.Semaphore(0)
    threading.Thread(target=_listen, args=(parent, may_go_on), daemon=True).start()
    # Looked at before the cores are narrowed: the machine keys a baseline, and the slot must not.
    hardware()
    if cores:
        os.sched_setaffinity(0, cores)

    def tell(report: Report) -> None:
        parent.send(report)
        # In short waits, to notice a signal that another thread took.
        while isinstance(report, StepReport) and not may_go_on.acquire(timeout=0.2):
            raise_if_terminated()

    with termination_as_interrupt():
        try:
            run_job(job, tell)
        except KeyboardInterrupt as interrupt:
            if not isinstance(interrupt, Terminated):  # no signal: the agent raised it
                tell(JobEnded(None, interrupted=True))
            raise


def _listen(parent: Connection, may_go_on: threading.Semaphore) -> None:
    """Pass on the parent's leave to go on, and stop the run when the parent is gone."""
    with contextlib.suppress(EOFError, OSError):
        while parent.recv():
            may_go_on.release()
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    try:
        main()
    except (KeyboardInterrupt, EOFError, ConnectionError):
        sys.exit(1)
