"""Scores a run's logged code on the present version of its task, as a new run."""

from dataclasses import replace

from fmlbench.derived.source import SourceRun, ends_of_steps
from fmlbench.errors import BudgetSpent, FmlbenchError, InputError
from fmlbench.evaluation.baseline import baseline_events
from fmlbench.evaluation.evaluator import EvalConfig
from fmlbench.events import (
    AgentActed,
    AgentFile,
    BaselineFile,
    ModelCalled,
    StepEnded,
    StepLabelled,
)
from fmlbench.lab.attempt import Attempt, attempt_fields, task_fields, task_place
from fmlbench.lab.inheritance import Inheritance
from fmlbench.lab.options import RunOptions
from fmlbench.lab.replay import Replay
from fmlbench.lab.resume import LoggedRun
from fmlbench.lab.session import OnStep, open_run
from fmlbench.store.logs import stored_rows
from fmlbench.store.verify import verified
from fmlbench.task.prepared import PreparedTask
from fmlbench.terminal import warn

_OF_THE_AGENT = (AgentFile.type, ModelCalled.type, AgentActed.type, StepLabelled.type)
_AGENT_FAILED = "agent_error"


def check_rescorable(source: SourceRun) -> None:
    """Refuse a run that the tables do not count, as it has not ended or has been extended."""
    if not source.has_result:
        raise InputError(
            f"Run {source.run_id} is {source.status}. Finish it with `fmlbench resume` first, "
            "on the task as it was."
        )
    if source.superseded:
        raise InputError(
            f"Run {source.run_id} has been extended as run {source.extended_by}. Rescore that one."
        )


def begin_rescoring(source: SourceRun, task: PreparedTask, options: RunOptions) -> str:
    """Measure the baseline, write the start of the new run's log, and return the run's id.

    The log inherits what the agent said and paid, and the steps that were rejected without running.
    """
    logged = source.logged
    _check_same_task(source, task)
    attempt = Attempt(source.store, task, logged.draw, options)
    sandbox = task.sandbox(options.sandbox)
    config = EvalConfig(options.seed, logged.threads, sandbox, source.store.folder)
    here = attempt_fields(attempt, config)
    started = source.started(
        options,
        Inheritance(rescoring=True),
        task_place(task),
        rescored_from=source.run_id,
        confirm_seeds=source.confirm_seeds,
        **task_fields(task),
        **{name: here[name] for name in ("packages", "hardware", "host")},
        # What the search could see and reach went into its code, wherever that runs now.
        sandbox="none" if source.ever("sandbox", "none") else sandbox,
        network="open" if source.ever("network", "open") else logged.started.network,
    )
    rejected = {
        (row["step"], row["attempt"])
        for row in source.rows
        if row["type"] == StepEnded.type and row["status"] == "rejected"
    }
    inherited = (
        row | {"attempt": 0}
        for row in source.with_notes(source.rows, source.last_step)
        if row["type"] in _OF_THE_AGENT or (row.get("step"), row["attempt"]) in rejected
    )
    return source.begin_log([started, *baseline_events(task, config)], inherited)


def _check_same_task(source: SourceRun, task: PreparedTask) -> None:
    first = source.logged.started
    if task.spec.name != first.task:
        raise InputError(
            f"Run {source.run_id} is on the task {first.task}, and {task.folder} is the task "
            f"{task.spec.name}. Name the folder of {first.task} with --task."
        )
    then = {row["path"]: row["content"] for row in source.rows if row["type"] == BaselineFile.type}
    if changed := sorted(path for path in then if task.editable_files.get(path) != then[path]):
        warn(
            f"the task's own {', '.join(changed)} has changed since. A step that edited it keeps "
            "its logged text, and is compared with the new baseline."
        )


def rescore(attempt: Attempt, logged: LoggedRun, on_step: OnStep) -> None:
    """Take each step of the source run that the new log lacks, with the source's own edits."""
    source_id = str(logged.started.rescored_from)
    try:
        rows = list(verified(stored_rows(attempt.store, source_id), source_id))
    except FileNotFoundError:
        raise InputError(
            f"Run {logged.run_id} rescores run {source_id}, which this store lacks. Import it."
        ) from None
    # The search has kept to the limits once. Its steps are not cut short a second time.
    no_limits = dict.fromkeys(("max_seconds", "max_tokens", "max_cost_usd"))
    options = attempt.options.model_copy(update=no_limits)
    steps = Replay(rows).steps
    with open_run(replace(attempt, options=options, agent=None), on_step) as (lab, context):
        for number, elapsed in ends_of_steps(rows).items():
            # The run's time stays that of the search, which `--at-time` and `cost` are about.
            context.log.journal.stop_clock_at(elapsed)
            step = steps[number]
            lab.rng.skip_to(step.started.rng_position or 0)
            if context.replay.ended_step(number):
                lab.catch_up(through=number)
            else:
                lab.step(step.edits, step.started.parent_step, step.started.idea or "")
        context.log.journal.stop_clock_at(rows[-1]["elapsed"])
        if (reason := rows[-1].get("stop_reason")) == _AGENT_FAILED:
            raise FmlbenchError(
                f"Run {lab.run_id} has every step of run {source_id}, and counts as that does: "
                "as failed by its agent's fault."
            )
        if reason:
            raise BudgetSpent(reason)
