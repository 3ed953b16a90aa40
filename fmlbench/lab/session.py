"""A run from its first event to its last."""

import contextlib
import signal
import socket
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any, NoReturn

from fmlbench import __version__
from fmlbench.errors import BudgetSpent, FmlbenchError, RunStopped
from fmlbench.events import RunEnded, RunStarted
from fmlbench.lab.baseline import baseline_events
from fmlbench.lab.core import Lab
from fmlbench.lab.evaluator import Evaluator
from fmlbench.lab.machine import hardware
from fmlbench.lab.options import RunOptions
from fmlbench.lab.ready import ReadyTask, make_ready
from fmlbench.lab.step import Step
from fmlbench.lab.workers import Workers
from fmlbench.places import StrPath
from fmlbench.store.journal import Journal
from fmlbench.store.layout import Store
from fmlbench.task.environment import own_packages
from fmlbench.task.loading import find_task

StepListener = Callable[[Lab, Step], None]


class Terminated(KeyboardInterrupt):
    """SIGTERM or SIGHUP, to be handled as Ctrl-C is."""


@contextmanager
def open_lab(
    task: StrPath, *, agent: str = "custom", store: StrPath | None = None, **options: Any
) -> Iterator[Lab]:
    """Open a run for a program that has its own main loop.

    `options` are those of `fmlbench run`: steps, seed, round, profile, feedback, workers, params,
    model and study.
    """
    checked = RunOptions.checked(agent=agent, **options)
    opened = Store.open(store)
    with new_run(opened, make_ready(find_task(task), checked.profile), checked) as lab:
        yield lab


@contextmanager
def new_run(
    store: Store, task: ReadyTask, options: RunOptions, on_step: StepListener = lambda *_: None
) -> Iterator[Lab]:
    store.migrate()  # a store that cannot be written should not wait for the baseline to say so
    workers = Workers(options.workers, lambda: Evaluator(task, options.seed))
    with termination_as_interrupt(), closing(workers):
        baseline = baseline_events(task, options.seed, workers)
        with closing(Journal(store)) as journal:
            journal.append(_run_started(task, options), *baseline)
            lab = Lab(task, options, journal, workers, baseline, on_step)
            with _ending_logged(journal, lab):
                on_step(lab, lab.baseline)
                yield lab


@contextmanager
def _ending_logged(journal: Journal, lab: Lab) -> Iterator[None]:
    def log_unfinished(ended: RunEnded) -> None:
        with contextlib.suppress(OSError):  # a log with no end reads as interrupted
            journal.append(ended)

    def finish(reason: str | None = None) -> None:
        reason = reason or ("agent_stopped" if lab.steps_left else "steps")
        journal.append(RunEnded(status="finished", stop_reason=reason))
        journal.seal()

    try:
        yield
    except BudgetSpent as spent:
        finish(spent.reason)
    except KeyboardInterrupt as interrupt:
        reason = "terminated" if isinstance(interrupt, Terminated) else "ctrl_c"
        log_unfinished(RunEnded(status="interrupted", stop_reason=reason))
        raise
    except RunStopped as stop:
        log_unfinished(RunEnded(status="interrupted", stop_reason="harness", error=str(stop)))
        raise FmlbenchError(f"Run {lab.run_id} was interrupted: {stop}") from None
    except BaseException as error:
        if isinstance(error, SystemExit) and not error.code:
            finish()
        else:
            told = traceback.format_exc()
            log_unfinished(RunEnded(status="failed", stop_reason="agent_error", error=told))
        raise
    else:
        finish()


@contextmanager
def termination_as_interrupt() -> Iterator[None]:
    def interrupt(*_: object) -> NoReturn:
        raise Terminated

    in_main_thread = threading.current_thread() is threading.main_thread()
    unhandled = [
        number
        for number in (signal.SIGTERM, signal.SIGHUP)
        if in_main_thread and signal.getsignal(number) == signal.SIG_DFL
    ]
    for number in unhandled:
        signal.signal(number, interrupt)
    try:
        yield
    finally:
        for number in unhandled:
            signal.signal(number, signal.SIG_DFL)


def _run_started(task: ReadyTask, options: RunOptions) -> RunStarted:
    metric = task.spec.metric
    return RunStarted(
        task=task.spec.name,
        task_version=str(task.version),
        task_spec=task.spec.model_dump(mode="json", exclude_none=True),
        task_files=dict(task.version.parts),
        task_packages=dict(task.environment.packages),
        metric=metric.name,
        goal=metric.goal,
        metric_best=metric.best,
        metric_worst=None if isinstance(metric.worst, str) else metric.worst,
        worst_is_baseline=metric.worst == "baseline",
        scoring="trusted",
        sandbox="none",
        agent_isolation="in_process",
        steps_assigned=options.steps,
        settings={"task": str(task.folder), "options": options.model_dump()},
        packages={**own_packages(), "fmlbench": __version__},
        hardware=hardware(),
        host=socket.gethostname(),
        **options.model_dump(include=set(RunStarted.model_fields)),
    )
