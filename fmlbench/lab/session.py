"""A run from its first event to its last, in as many attempts as it takes."""

import contextlib
import socket
import traceback
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

from fmlbench import __version__
from fmlbench.errors import BudgetSpent, FmlbenchError, InputError, RunStopped
from fmlbench.evaluation.baseline import baseline_events
from fmlbench.evaluation.stages import EvalConfig, Evaluator
from fmlbench.evaluation.workers import Workers
from fmlbench.events import Event, RunEnded, RunResumed, RunStarted
from fmlbench.execution.interrupts import Terminated, termination_as_interrupt
from fmlbench.execution.machine import hardware
from fmlbench.execution.sandbox import choose_sandbox
from fmlbench.lab.asking import ModelFailed
from fmlbench.lab.lab import Lab
from fmlbench.lab.late_test import test_selected_step, tests_late
from fmlbench.lab.options import RunOptions
from fmlbench.lab.replay import Diverged, Replay
from fmlbench.lab.resume import LoggedRun, already_finished
from fmlbench.lab.run_log import RunLog
from fmlbench.lab.types import Step
from fmlbench.places import StrPath
from fmlbench.store.journal import Journal
from fmlbench.store.layout import Store
from fmlbench.store.views import find_run
from fmlbench.task.environment import own_packages
from fmlbench.task.loading import BUILT_IN_TASKS, find_task
from fmlbench.task.prepared import PreparedTask, prepare_task
from fmlbench.terminal import warn

StepListener = Callable[[Lab, Step], None]


@contextmanager
def open_lab(
    task: StrPath | None = None,
    *,
    agent: str = "custom",
    store: StrPath | None = None,
    resume: str | None = None,
    **options: Any,
) -> Iterator[Lab]:
    """Open a run for a program that has its own main loop.

    `options` are those of `fmlbench run`, as `RunOptions` names them. With `resume`, that run goes
    on under its own options, and `lab.steps` holds its steps so far.
    """
    opened = Store.open(store)
    if resume is not None:
        run_id = find_run(opened, resume)
        if already_finished(opened, run_id):
            raise InputError(f"Run {run_id} has finished, so there is nothing to resume.")
        logged = LoggedRun.read(opened, run_id)
        checked = logged.options_with(options)
        ready = prepare_task(logged.task(task), checked.profile)
    elif task is None:
        raise InputError("open_lab needs a task, or resume=RUN.")
    else:
        run_id, checked = None, RunOptions.checked(agent=agent, **options)
        ready = prepare_task(find_task(task), checked.profile)
    with open_run(opened, ready, checked, resume=run_id) as lab:
        lab.catch_up()
        yield lab


@contextmanager
def open_run(
    store: Store,
    task: PreparedTask,
    options: RunOptions,
    on_step: StepListener = lambda *_: None,
    resume: str | None = None,
) -> Iterator[Lab]:
    """The Lab of a new run, or of the run `resume`, which answers the agent from its log."""
    store.migrate()  # a store that cannot be written should not wait for the baseline to say so
    test_late = tests_late(task.spec, options.feedback)
    conditions = EvalConfig(options.seed, choose_sandbox(options.sandbox), store.folder, test_late)
    workers = Workers(options.workers, lambda: Evaluator(task, conditions))
    setting: dict[str, Any] = {
        "agent_hash": options.agent_hash,
        "sandbox": conditions.sandbox,
        "packages": {**own_packages(), "fmlbench": __version__},
        "hardware": hardware(),
        "host": socket.gethostname(),
    }
    with termination_as_interrupt(), closing(workers):
        if resume:
            logged = LoggedRun.read(store, resume)
            logged.check_same(task)
            logged.warn_of_changes(options)
            opening: list[Event] = [RunResumed(**setting)]
        else:
            baseline = baseline_events(task, conditions, workers)
            opening = [_run_started(task, options, setting), *baseline]
        with closing(Journal(store, resume)) as journal:
            journal.append(*opening)
            recorder, replay = RunLog(journal), Replay(journal.rows())
            lab = Lab(task, options, conditions, recorder, workers, replay, on_step)

            def after_search() -> None:
                if test_late:
                    test_selected_step(lab.steps, task.spec.metric.goal, workers, journal)

            with _ending_logged(recorder, lab, replay, after_search):
                on_step(lab, lab.baseline)
                yield lab


@contextmanager
def _ending_logged(
    recorder: RunLog, lab: Lab, replay: Replay, after_search: Callable[[], None]
) -> Iterator[None]:
    journal = recorder.journal

    def log_unfinished(ended: RunEnded) -> None:
        with contextlib.suppress(OSError):  # a log with no end reads as interrupted
            journal.append(ended)

    reason, leaving = None, None
    try:
        try:
            yield
        except BudgetSpent as spent:
            reason = spent.reason
        except SystemExit as exiting:
            if exiting.code:
                raise
            leaving = exiting
        with recorder.at_work():
            if (taken := len(lab.steps)) < replay.last_ended and lab.stop_reason is None:
                raise Diverged(f"it stopped after step {taken}, and the log goes on")
            reason = reason or lab.stop_reason or "agent_stopped"
            after_search()
            journal.append(RunEnded(status="finished", stop_reason=reason))
    except KeyboardInterrupt as interrupt:
        reason = "terminated" if isinstance(interrupt, Terminated) else "ctrl_c"
        log_unfinished(RunEnded(status="interrupted", stop_reason=reason))
        raise
    except ModelFailed as stop:
        log_unfinished(RunEnded(status="failed", stop_reason="provider", error=str(stop)))
        raise FmlbenchError(f"Run {lab.run_id} failed: {stop}") from None
    except RunStopped as stop:
        reason = "diverged" if isinstance(stop, Diverged) else "harness"
        log_unfinished(RunEnded(status="interrupted", stop_reason=reason, error=str(stop)))
        raise FmlbenchError(f"Run {lab.run_id} was interrupted: {stop}") from None
    except BaseException:
        told = traceback.format_exc()
        log_unfinished(RunEnded(status="failed", stop_reason="agent_error", error=told))
        raise
    try:
        journal.seal()
    except OSError as error:
        warn(f"Run {lab.run_id} finished, and stays a journal until `fmlbench resume`: {error}")
    if leaving:
        raise leaving


def _run_started(task: PreparedTask, options: RunOptions, setting: dict[str, Any]) -> RunStarted:
    metric = task.spec.metric
    # By name, so that another installation can resume it.
    place = task.folder.name if task.folder.parent == BUILT_IN_TASKS else str(task.folder)
    if setting["sandbox"] == "none":  # then an outside program can read the store too
        setting = setting | {"agent_isolation": "in_process"}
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
        scoring="self_reported" if task.spec.result else "trusted",
        steps_assigned=options.steps,
        settings={"task": place, "options": options.model_dump()},
        **options.model_dump(include=set(RunStarted.model_fields)) | setting,
    )
