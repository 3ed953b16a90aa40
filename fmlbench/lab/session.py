"""A run from its first event to its last, in as many attempts as it takes."""

import contextlib
import traceback
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial
from typing import Any, NamedTuple

from fmlbench.errors import NO_ROOM, BudgetSpent, FmlbenchError, InputError, RunStopped, with_hint
from fmlbench.evaluation.baseline import baseline_events
from fmlbench.evaluation.evaluator import EvalConfig, EvaluatorPool
from fmlbench.evaluation.stages import open_evaluator
from fmlbench.events import RunEnded
from fmlbench.execution.interrupts import Terminated, signal_before_error, termination_as_interrupt
from fmlbench.lab.after_search import score_despite_error, score_selected_step
from fmlbench.lab.attempt import Attempt, resuming_events, starting_events
from fmlbench.lab.budget import Budget
from fmlbench.lab.context import RunContext
from fmlbench.lab.inheritance import Inheritance
from fmlbench.lab.lab import Lab
from fmlbench.lab.options import RunOptions
from fmlbench.lab.replay import Diverged, Replay
from fmlbench.lab.resume import LoggedRun, refuse_extended
from fmlbench.lab.run_log import RunJournal, RunLog
from fmlbench.lab.types import CountingRandom, ModelFailed, Step
from fmlbench.places import StrPath
from fmlbench.store.activity import Announcer
from fmlbench.store.journal import seal_if_finished
from fmlbench.store.layout import Store
from fmlbench.store.secret import store_secret
from fmlbench.store.views import find_run
from fmlbench.task.draws import DrawChoice, Draws
from fmlbench.task.loading import find_task
from fmlbench.task.prepared import prepare_task
from fmlbench.task.spec import TaskSpec
from fmlbench.terminal import warn

OnStep = Callable[[Lab, Step], None]


class OpenRun(NamedTuple):
    lab: Lab  # for the agent
    context: RunContext  # for the harness


@contextmanager
def open_lab(
    task: StrPath | None = None,
    *,
    agent: str = "custom",
    store: StrPath | None = None,
    resume: str | None = None,
    **options: Any,
) -> Iterator[Lab]:
    """Open a run for a program that has its own main loop. The run ends with the `with` block.

    Args:
        task: A built-in task's name, or a task's folder.
        agent: The agent's name in the tables.
        store: The store's folder. By default $FMLBENCH_STORE, or ./fmlbench-store.
        resume: A run to continue, under its own options. `lab.steps` then has its steps so far.
        **options: Those of `fmlbench run`: `steps`, `seed`, `profile`, `feedback`, `workers`,
            `threads`, `params`, `model`, `base_url`, `price`, `sandbox`, `max_time`, `max_tokens`,
            `max_cost`, `study`, `draw` and `confirm`. Unless `confirm` is given, nothing is
            confirmed.

    Returns:
        A context manager that gives the `Lab`.

    Example:
        ```python
        with fmlbench.open_lab("fairness", agent="mine", steps=3) as lab:
            print(lab.baseline.score)
        ```
    """
    with open_own_run(task, agent=agent, store=store, resume=resume, **options) as run:
        yield run.lab


def open_own_run(
    task: StrPath | None = None,
    *,
    agent: str = "custom",
    store: StrPath | None = None,
    resume: str | None = None,
    **options: Any,
) -> AbstractContextManager[OpenRun]:
    """Do what `open_lab` does, for the harness's own code, which also needs the context."""
    opened = Store.open(store)
    opened.require_writable()
    if resume is not None:
        resume = find_run(opened, resume)
        if seal_if_finished(opened, resume):
            raise InputError(f"Run {resume} has finished, so there is nothing to resume.")
        logged = LoggedRun.read(opened, resume)
        refuse_extended(opened, resume)
        logged.ask_for_places(options)
        checked, found, draw = logged.options_with(options), logged.task(task), logged.draw
    elif task is None:
        raise InputError("open_lab needs a task, or resume=RUN.")
    else:
        checked = RunOptions.checked(agent=agent, **options)
        found = find_task(task, checked.profile)
        draw = draws_in(opened, found.spec, checked.profile, checked.draw).of_seed(checked.seed)
    prepared = prepare_task(found, checked.profile, draw.draw)
    return open_run(Attempt(opened, prepared, draw, checked, resume=resume), catch_up=True)


def draws_in(store: Store, spec: TaskSpec, profile: str, asked: DrawChoice | None) -> Draws:
    """Choose the draws for a command on one task, with the store's secret."""
    if asked == "secret" and not spec.has_draws:
        warn(f"{spec.name} has no draws, so it runs on its fixed data.")
    return Draws.choose(spec, profile, asked, partial(store_secret, store))


@contextmanager
def open_run(
    attempt: Attempt,
    on_step: OnStep = lambda *_: None,
    *,
    catch_up: bool = False,
) -> Iterator[OpenRun]:
    """Log a run's start and its baseline, hand out its Lab, and then log how it ended.

    With `catch_up` the Lab has the logged steps at once. Otherwise it answers the agent from the
    log as the agent proposes them again.
    """
    store, task, options = attempt.store, attempt.task, attempt.options
    store.migrate()  # a store that cannot be written should not wait for the baseline to say so
    logged = LoggedRun.read(store, attempt.resume) if attempt.resume else None
    threads = logged.threads if logged else options.threads
    sandbox = task.sandbox(options.sandbox)
    config = EvalConfig(options.seed, threads, sandbox, store.folder, options.workers)
    evaluators = EvaluatorPool(options.workers, partial(open_evaluator, task, config))
    with termination_as_interrupt(), closing(evaluators):
        if logged:
            opening = resuming_events(attempt, logged, config)
        else:
            opening = starting_events(attempt, config) + baseline_events(task, config, evaluators)
        with (
            closing(RunJournal(store, attempt.resume)) as journal,
            closing(Announcer(store, journal.run_id)) as announcer,
        ):
            journal.append(*opening)
            replay = Replay(journal.rows())
            context = RunContext(
                task=task,
                draw=attempt.draw,
                options=options,
                config=config,
                evaluators=evaluators,
                log=RunLog(journal),
                announce=announcer.doing,
                replay=replay,
                inheritance=logged.inheritance if logged else Inheritance(),
                budget=Budget(options, journal, replay.calls),
                rng=CountingRandom(options.seed),
                on_step=lambda step: on_step(lab, step),
                tests_late=_tests_late(task.spec, options),
                confirm_seeds=logged.confirm_seeds(options) if logged else options.confirm_seeds,
            )
            lab = Lab(context)
            with _ending_logged(lab, context):
                on_step(lab, lab.baseline)
                if catch_up:
                    lab.catch_up()
                elif context.inheritance.given:
                    lab.catch_up(through=context.inheritance.given)
                yield OpenRun(lab, context)


def _tests_late(spec: TaskSpec, options: RunOptions) -> bool:
    every_step = options.feedback == "test" or (spec.result and spec.result.test_every_step)
    return spec.has_test_stages and not every_step


@contextmanager
def _ending_logged(lab: Lab, context: RunContext) -> Iterator[None]:
    """Log how the agent's work ends, and seal the log if the run has finished."""
    journal = context.log.journal

    def log_unfinished(ended: RunEnded) -> None:
        with contextlib.suppress(OSError):  # a log with no end reads as interrupted
            journal.append(ended)

    reason, leaving = None, None
    try:
        with signal_before_error():
            try:
                yield
            except BudgetSpent as spent:
                reason = spent.reason
            except SystemExit as exiting:
                if exiting.code:
                    raise
                leaving = exiting
            except OSError as error:
                if error.errno not in NO_ROOM:  # a full disk is not the agent's fault
                    raise
                raise RunStopped(str(with_hint(error))) from error
            _finish(lab, context, reason)
    except KeyboardInterrupt as interrupt:
        reason = "terminated" if isinstance(interrupt, Terminated) else "ctrl_c"
        log_unfinished(RunEnded(status="interrupted", stop_reason=reason))
        raise
    except ModelFailed as stop:
        if _has_only_forgotten_its_model(context):
            journal.store.journal(lab.run_id).unlink()
            raise InputError(str(stop)) from None
        log_unfinished(RunEnded(status="failed", stop_reason="provider", error=str(stop)))
        raise FmlbenchError(f"Run {lab.run_id} failed: {stop}") from None
    except RunStopped as stop:
        reason = "diverged" if isinstance(stop, Diverged) else "harness"
        log_unfinished(RunEnded(status="interrupted", stop_reason=reason, error=str(stop)))
        raise FmlbenchError(f"Run {lab.run_id} was interrupted: {stop}") from None
    except BaseException as error:
        trace = traceback.format_exc()
        try:
            score_despite_error(lab, context, error)
        finally:
            log_unfinished(RunEnded(status="failed", stop_reason="agent_error", error=trace))
        raise
    try:
        journal.seal()
    except OSError as error:
        warn(f"Run {lab.run_id} finished, and stays a journal until `fmlbench resume`: {error}")
    if leaving:
        raise leaving


def _has_only_forgotten_its_model(context: RunContext) -> bool:
    """Tell whether a run without --model has done nothing yet. No resume could mend it."""
    if context.options.model:
        return False
    return all(row.get("inherited") or not row.get("step") for row in context.log.journal.rows())


def _finish(lab: Lab, context: RunContext, budget_spent: str | None) -> None:
    """Do what follows the search, and log the run as finished."""
    with context.log.harness_at_work():
        if (taken := len(lab.steps)) < context.replay.last_ended and lab.stop_reason is None:
            raise Diverged(f"it stopped after step {taken}, and the log goes on")
        reason = budget_spent or lab.stop_reason or "agent_stopped"
        if reason == "agent_stopped" and taken == context.inheritance.last_replayed:
            warn(
                f"the agent stopped after the {taken} inherited steps. To use a budget that has "
                "grown, it must go on `while lab.steps_left`."
            )
        score_selected_step(lab, context)
        context.log.journal.append(RunEnded(status="finished", stop_reason=reason))
