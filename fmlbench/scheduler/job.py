"""One run of an agent, reported step by step."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from fmlbench.agents.loading.outputs import is_output
from fmlbench.agents.loading.registry import Agent, describe_exception, find_agent
from fmlbench.derived.rescore import rescore
from fmlbench.digests import file_digest
from fmlbench.errors import FmlbenchError, with_hint
from fmlbench.execution.machine import usable_cores
from fmlbench.lab.after_search import was_confirming
from fmlbench.lab.attempt import Attempt
from fmlbench.lab.lab import Lab
from fmlbench.lab.options import AgentIdentity, RunOptions
from fmlbench.lab.resume import LoggedRun
from fmlbench.lab.session import open_run
from fmlbench.lab.types import Step
from fmlbench.ranking import better_word
from fmlbench.store.layout import Store
from fmlbench.task.draws import NO_DRAW, Draw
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
    draw: Draw = NO_DRAW  # of a new run; one that is continued has its own in its log
    # For a job that stays in this process, where loading an agent twice could fail. It is not sent.
    loaded: Agent | None = None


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
    interrupted: bool = False  # its agent raised KeyboardInterrupt, which ends the whole command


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
        listener(JobEnded(reporter.run_id, with_hint(error)))
    else:
        listener(JobEnded(reporter.run_id))


def _run(job: Job, reporter: "_Reporter") -> None:
    logged = LoggedRun.read(job.store, job.resume) if job.resume else None
    reporter.draw = draw = logged.draw if logged else job.draw

    def attempt() -> Attempt:
        task = _unchanged_task(job, draw)
        return Attempt(job.store, task, draw, job.options, job.agent, job.resume)

    if logged and logged.inheritance.rescoring:
        rescore(attempt(), logged, reporter.step_ended)
    else:
        _search(job.loaded or _unchanged_agent(job), attempt(), reporter)


def _search(agent: Agent, attempt: Attempt, reporter: "_Reporter") -> None:
    from_agent: BaseException | None = None
    try:
        with open_run(attempt, reporter.step_ended) as run:
            try:
                # A program is not replayed, and would go on searching at the user's expense.
                if agent.program and was_confirming(run.context):
                    run.lab.catch_up()
                else:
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


def _unchanged_agent(job: Job) -> Agent:
    """Load the job's agent, unless it has changed: new code must not be logged as the old."""
    source, planned = job.options.agent_source, job.agent
    assert source
    files = planned.files if planned else ()
    for file in files:
        same = file.path.is_file() and file_digest(file.path) == file.sha256
        if not same and (file.path.suffix == ".py" or not is_output(files[0].path, file.path)):
            raise FmlbenchError(
                f"{file.path} has changed since the command began, so {job.options.agent} might "
                "be another agent from here on. Put it back as it was, or start the command again."
            )
    agent = find_agent(source)
    if planned and agent.identity.revision != planned.revision:
        raise FmlbenchError(f"This machine has another revision of {source}. Install one fmlbench.")
    return agent


def _unchanged_task(job: Job, draw: Draw) -> PreparedTask:
    task = prepare_task(load_task(job.task_folder), job.options.profile, draw.draw)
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
        self.draw = NO_DRAW

    def step_ended(self, lab: Lab, step: Step) -> None:
        options, task, seconds_left = self._options, lab.task, None
        if self.run_id is None:
            self.run_id, self._since = lab.run_id, time.monotonic()
        else:
            self._timed_steps += 1
            seconds_left = (time.monotonic() - self._since) / self._timed_steps * lab.steps_left
        draw = self.draw.remark
        threads = ""
        if options.threads and options.threads < usable_cores():
            threads = f", {options.threads} thread(s) a candidate"
        self._listener(
            StepReport(
                run_id=lab.run_id,
                title=f"{options.agent} on {task.name}, seed {options.seed}{draw}{threads}; "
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
