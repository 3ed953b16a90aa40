"""One run of an agent, reported step by step."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from fmlbench.agents.loading.registry import describe_exception, find_agent
from fmlbench.digests import file_digest
from fmlbench.errors import FmlbenchError
from fmlbench.lab.lab import Lab
from fmlbench.lab.options import RunOptions
from fmlbench.lab.session import open_run
from fmlbench.lab.types import Step
from fmlbench.store.layout import Store
from fmlbench.task.loading import load_task
from fmlbench.task.prepared import prepare_task


@dataclass(frozen=True)
class Job:
    store: Store
    task_folder: Path
    options: RunOptions
    resume: str | None = None  # the run to continue
    task_parts: Mapping[str, str] | None = None  # of the version that the task must still have
    agent_files: Mapping[Path, str] | None = None  # the digests that its code must still have


@dataclass(frozen=True)
class StepReport:
    """A step has ended; step 0 opens the run."""

    run_id: str
    title: str
    step: int
    status: str
    score: float | None
    best: float | None
    remark: str
    steps_done: int
    steps_assigned: int
    seconds_left: float | None


@dataclass(frozen=True)
class Printed:
    """A line from the job's own process."""

    line: str


@dataclass(frozen=True)
class JobEnded:
    run_id: str | None
    error: FmlbenchError | None = None


class WorkerLost(FmlbenchError):
    """The run's process or machine went away, which need not happen again."""


Report = StepReport | Printed | JobEnded
Listener = Callable[[Report], None]


def run_job(job: Job, listener: Listener) -> None:
    """The listener hears of a failure; only an interrupt is raised."""
    reporter = _Reporter(job.options, listener)
    try:
        _run(job, reporter)
    except FmlbenchError as error:
        listener(JobEnded(reporter.run_id, error))
    except OSError as error:
        listener(JobEnded(reporter.run_id, FmlbenchError(str(error))))
    else:
        listener(JobEnded(reporter.run_id))


def _run(job: Job, reporter: "_Reporter") -> None:
    assert job.options.agent_source
    _check_agent_unchanged(job)
    agent = find_agent(job.options.agent_source)
    task = prepare_task(load_task(job.task_folder), job.options.profile)
    if job.task_parts and (changed := task.version.differences(job.task_parts)):
        raise FmlbenchError(
            f"{task.spec.name} is not the version that the sweep began with. This differs: "
            f"{changed}. Put it back as it was, or start the sweep again."
        )
    from_agent: BaseException | None = None
    try:
        with open_run(job.store, task, job.options, reporter.step_ended, job.resume) as lab:
            try:
                with agent.in_use():
                    agent.search(lab)
            except (Exception, SystemExit) as error:
                from_agent = error
                raise
    except (Exception, SystemExit) as error:
        if error is not from_agent or isinstance(error, FmlbenchError):
            raise
        if isinstance(error, Exception) or error.code:
            raise FmlbenchError(
                f"The agent raised {describe_exception(error)}. Its steps so far are kept; "
                f"`fmlbench show {reporter.run_id}` has them and the whole traceback."
            ) from None


def _check_agent_unchanged(job: Job) -> None:
    """Each job loads the agent afresh, and new code must not be logged under the old hash."""
    for file, planned in (job.agent_files or {}).items():
        if not file.is_file() or file_digest(file) != planned:
            raise FmlbenchError(
                f"{file} has changed since the command began, so {job.options.agent} would be "
                "another agent from here on. Put it back as it was, or start the command again."
            )


class _Reporter:
    def __init__(self, options: RunOptions, listener: Listener) -> None:
        self._options = options
        self._listener = listener
        self._since = time.monotonic()
        self._timed_steps = 0
        self.run_id: str | None = None

    def step_ended(self, lab: Lab, step: Step) -> None:
        options = self._options
        if self.run_id is None:
            self.run_id, self._since = lab.run_id, time.monotonic()
        else:
            self._timed_steps += 1
        pace = (time.monotonic() - self._since) / self._timed_steps if self._timed_steps else None
        aim = "higher" if lab.task.goal == "max" else "lower"
        self._listener(
            StepReport(
                run_id=lab.run_id,
                title=f"{options.agent} on {lab.task.name}, seed {options.seed}; "
                f"{lab.task.metric}, {aim} is better",
                step=step.number,
                status=step.status,
                score=step.score,
                best=lab.best.score,
                remark=step.reason or step.idea,
                steps_done=len(lab.steps),
                steps_assigned=options.steps,
                seconds_left=pace and pace * lab.steps_left,
            )
        )
