"""One run of an agent, reported step by step."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from fmlbench.agents.loading.registry import describe_exception, find_agent
from fmlbench.digests import file_digest
from fmlbench.errors import FmlbenchError
from fmlbench.lab.lab import Lab
from fmlbench.lab.options import AgentIdentity, RunOptions
from fmlbench.lab.session import Attempt, open_run
from fmlbench.lab.types import Step
from fmlbench.ranking import better_word
from fmlbench.store.layout import Store
from fmlbench.task.loading import load_task
from fmlbench.task.prepared import PreparedTask, prepare_task


@dataclass(frozen=True)
class Job:
    """A run to start or to continue, in a form that can be sent to another process."""

    store: Store
    task_folder: Path
    options: RunOptions
    agent: AgentIdentity | None  # as it was when the command began, and must still be
    resume: str | None = None  # the run to continue
    task_parts: Mapping[str, str] | None = None  # that the task's version must still have


@dataclass(frozen=True)
class StepReport:
    """A step has ended. Step 0 opens the run."""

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
    """The job's own process has printed a line."""

    line: str


@dataclass(frozen=True)
class JobEnded:
    """The job has ended. It has no `run_id` if it failed before its run began."""

    run_id: str | None
    error: FmlbenchError | None = None


class WorkerLost(FmlbenchError):
    """The run's process or machine went away, which need not happen again."""


Report = StepReport | Printed | JobEnded
Listener = Callable[[Report], None]


def run_job(job: Job, listener: Listener) -> None:
    """Run a job in this process. The listener hears of a failure; only an interrupt is raised."""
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
    attempt = Attempt(job.store, _unchanged_task(job), job.options, job.agent, job.resume)
    from_agent: BaseException | None = None
    try:
        with open_run(attempt, reporter.step_ended) as run:
            try:
                agent.run(run)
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
    """Refuse an agent whose files have changed, so that new code is not logged as the old."""
    for file in job.agent.files if job.agent else ():
        if file.path.is_file() and file_digest(file.path) == file.sha256:
            continue
        hint = "Put it back as it was, or start the command again."
        if file.path.suffix != ".py":
            hint += " If the agent writes it, end its name in .log or keep it in another folder."
        raise FmlbenchError(
            f"{file.path} has changed since the command began, so {job.options.agent} might be "
            f"another agent from here on. {hint}"
        )


def _unchanged_task(job: Job) -> PreparedTask:
    task = prepare_task(load_task(job.task_folder), job.options.profile)
    if job.task_parts and (changed := task.version.differences(job.task_parts)):
        raise FmlbenchError(
            f"{task.spec.name} is not as it was when the command began. This differs: "
            f"{changed}. Put it back as it was, or start the command again."
        )
    return task


class _Reporter:
    """Turns each step into a `StepReport`, with an estimate of the time left."""

    def __init__(self, options: RunOptions, listener: Listener) -> None:
        self._options = options
        self._listener = listener
        self._since = time.monotonic()
        self._timed_steps = 0
        self.run_id: str | None = None

    def step_ended(self, lab: Lab, step: Step) -> None:
        options, task, seconds_left = self._options, lab.task, None
        if self.run_id is None:
            self.run_id, self._since = lab.run_id, time.monotonic()
        else:
            self._timed_steps += 1
            seconds_left = (time.monotonic() - self._since) / self._timed_steps * lab.steps_left
        self._listener(
            StepReport(
                run_id=lab.run_id,
                title=f"{options.agent} on {task.name}, seed {options.seed}; "
                f"{task.metric}, {better_word(task.goal)} is better",
                step=step.number,
                status=step.status,
                score=step.score,
                best=lab.best.score,
                remark=step.reason or step.idea,
                steps_done=len(lab.steps),
                steps_assigned=options.steps,
                seconds_left=seconds_left,
            )
        )
