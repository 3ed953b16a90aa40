"""One attempt at a run, and the events with which it opens."""

import socket
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fmlbench import __version__
from fmlbench.evaluation.evaluator import EvalConfig
from fmlbench.evaluation.stages import hardware_of
from fmlbench.events import AgentFile, Event, RunResumed, RunStarted
from fmlbench.execution.sandbox_choice import choose_sandbox, way_around_gateway
from fmlbench.keys import is_key_file, without_written_secrets
from fmlbench.lab.options import AgentIdentity, RunOptions
from fmlbench.lab.resume import LoggedRun
from fmlbench.store.layout import Store
from fmlbench.task.draws import Draw
from fmlbench.task.environment import own_packages
from fmlbench.task.loading import Task
from fmlbench.task.prepared import PreparedTask
from fmlbench.text import decode_output

MAX_AGENT_SOURCE_BYTES = 2**20


@dataclass(frozen=True)
class Attempt:
    """What to run: a new run, or the rest of the run `resume`."""

    store: Store
    task: PreparedTask
    draw: Draw
    options: RunOptions
    agent: AgentIdentity | None = None
    resume: str | None = None


def starting_events(attempt: Attempt, config: EvalConfig) -> list[Event]:
    task, options, agent = attempt.task, attempt.options, attempt.agent
    fields = options.model_dump(include=set(RunStarted.model_fields)) | attempt_fields(
        attempt, config
    )
    fields |= vars(attempt.draw)  # in place of what the options asked for
    if config.sandbox == "none":  # then an outside program can read the store too
        fields["agent_isolation"] = "in_process"
    started = RunStarted(
        **task_fields(task),
        **agent_fields(agent),
        steps_assigned=options.steps,
        confirm_seeds=options.confirm_seeds,
        settings={"task": task_place(task), "options": options.model_dump()},
        **fields,
    )
    return [started, *agent_files(agent)]


def task_fields(task: PreparedTask) -> dict[str, Any]:
    """Return the fields of `RunStarted` that describe the task."""
    metric = task.spec.metric
    return {
        "task": task.spec.name,
        "task_version": str(task.version),
        "task_spec": task.spec.model_dump(mode="json", exclude_none=True),
        "task_files": dict(task.version.parts),
        "task_packages": dict(task.environment.packages),
        "metric": metric.name,
        "goal": metric.goal,
        "metric_best": metric.best,
        "metric_worst": None if isinstance(metric.worst, str) else metric.worst,
        "worst_is_baseline": metric.worst == "baseline",
        "scoring": "self_reported" if task.spec.result else "trusted",
    }


def task_place(task: Task) -> str:
    """Return what finds the task again: its folder, or a built-in name that others know too."""
    return task.spec.name if task.is_built_in else str(task.folder)


def agent_fields(agent: AgentIdentity | None) -> dict[str, Any]:
    """Return the fields of `RunStarted` that no further attempt changes of the agent."""
    return {
        "agent_revision": agent.revision if agent else None,
        "proposer_revision": agent.proposer_revision if agent else None,
        "format_1_agent_hash": agent.format_1_hash if agent else None,
    }


def resuming_events(attempt: Attempt, logged: LoggedRun, config: EvalConfig) -> list[Event]:
    agent = attempt.agent
    logged.check_task(attempt.task)
    if agent:
        logged.check_agent(agent)
    logged.warn_of_other_hardware(hardware_of(attempt.task, config))
    events: list[Event] = [RunResumed(**attempt_fields(attempt, config))]
    if agent and agent.bytes_hash != logged.started.agent_bytes_hash:
        events += agent_files(agent)
    return events


def attempt_fields(attempt: Attempt, config: EvalConfig) -> dict[str, Any]:
    """Return the fields that each attempt logs anew."""
    network, spec = attempt.options.network, attempt.task.spec
    if network == "gateway" and way_around_gateway(
        choose_sandbox(attempt.options.sandbox), spec.sandbox.network
    ):
        network = "open"
    return {
        "agent_hash": attempt.options.agent_hash,
        "agent_bytes_hash": attempt.agent.bytes_hash if attempt.agent else None,
        "sandbox": config.sandbox,
        "network": network,
        "packages": {**own_packages(), "fmlbench": __version__},
        "hardware": hardware_of(attempt.task, config),
        "host": socket.gethostname(),
    }


def agent_files(agent: AgentIdentity | None) -> Iterator[Event]:
    """Yield the files of a user's agent, with as much of their text as the limit has room for."""
    room = MAX_AGENT_SOURCE_BYTES
    for file in agent.files if agent else ():
        text = None
        if (size := file.path.stat().st_size) <= room and not is_key_file(file.name):
            text = without_written_secrets(decode_output(file.path.read_bytes()))
        if text is None or "\0" in text:
            yield AgentFile(path=file.name, sha256=file.sha256)
        else:
            room -= size
            yield AgentFile(path=file.name, sha256=file.sha256, source_text=text)
