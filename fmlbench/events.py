"""The event types: the one source of the log's schema.

Every field is a typed column of the log, and fields of one name share a column. A change of
meaning raises the event's `version` and comes with a migration; a stored event never changes.
"""

import re
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, Field, JsonValue, field_validator

Count = Annotated[int, Field(ge=0, lt=2**63)]
Goal = Literal["max", "min"]
Split = Literal["val", "test"]
Limit = Literal["timeout", "cpu", "memory", "output", "max_time"]
Network = Literal["gateway", "open"]  # what an outside program can reach
RunStatus = Literal["finished", "interrupted", "failed"]
StepStatus = Literal["ok", "crashed", "timeout", "no_result", "violation", "rejected"]

# Bulky or identifying. The chain covers their digest, so a log without them still verifies.
TRANSCRIPT_FIELDS = frozenset(
    {"error", "feedback_text", "host", "request", "response", "result", "settings"}
    | {"source_text", "stderr", "stdout"}
)
# Any JSON value, stored as its text.
JSON_FIELDS = frozenset(
    {"hardware", "packages", "params", "request", "result", "settings"}
    | {"task_files", "task_packages", "task_spec"}
)

_SURROGATE = re.compile("[\ud800-\udfff]")


def _without_surrogates(value: Any) -> Any:
    """Replace lone surrogates, which are legal in a Python string but not in UTF-8 or Arrow."""
    if isinstance(value, str):
        try:
            value.encode()  # many times quicker than the search
        except UnicodeEncodeError:
            return _SURROGATE.sub("\ufffd", value)
        return value
    if isinstance(value, dict):
        return {_without_surrogates(key): _without_surrogates(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_surrogates(item) for item in value]
    return value


class Event(BaseModel):
    model_config = {"frozen": True, "extra": "forbid", "allow_inf_nan": False}

    type: ClassVar[str]
    version: ClassVar[int] = 1

    step: Count | None = None
    inherited: bool | None = None  # a copy, from the run that this one was made from

    @field_validator("*", mode="before")
    @classmethod
    def _storable(cls, value: Any) -> Any:
        return _without_surrogates(value)


class RunStarted(Event):
    """All that was decided before the first step. What a run did not record is None."""

    type = "run_started"

    task: str
    agent: str
    metric: str
    goal: Goal
    origin: str = "native"
    study: str | None = None
    task_version: str | None = None
    profile: str | None = None
    agent_hash: str | None = None
    agent_revision: Count | None = None
    proposer_revision: Count | None = None
    agent_bytes_hash: str | None = None
    format_1_agent_hash: str | None = None
    params: JsonValue = None
    model: str | None = None
    round: Count | None = None
    seed: Count | None = None
    steps_assigned: Count | None = None
    max_seconds: float | None = None
    max_tokens: Count | None = None
    max_cost_usd: float | None = None
    metric_best: float | None = None
    metric_worst: float | None = None
    worst_is_baseline: bool = False
    scoring: Literal["trusted", "self_reported"] | None = None
    sandbox: str | None = None
    agent_isolation: Literal["in_process", "sandboxed"] | None = None
    network: Network | None = None
    feedback: Split | None = None
    confirm_seeds: Count | None = None
    draw: Count | None = None
    secret_id: str | None = None
    fresh_draws_key: str | None = None
    extended_from: str | None = None  # the run that this one continues
    # These pass on to any run that is made from this one, since its steps do.
    forked_from: str | None = None
    forked_at: Count | None = None
    forked_agent: str | None = None
    rescored_from: str | None = None
    settings: JsonValue = None
    task_spec: JsonValue = None
    task_files: JsonValue = None
    task_packages: JsonValue = None
    packages: JsonValue = None
    hardware: JsonValue = None
    host: str | None = None


class RunResumed(Event):
    """Opens a further attempt, with what may differ from the first."""

    type = "run_resumed"

    agent_hash: str | None = None
    agent_bytes_hash: str | None = None
    sandbox: str | None = None
    network: Network | None = None
    packages: JsonValue = None
    hardware: JsonValue = None
    host: str | None = None


class AgentFile(Event):
    """One file of a user's agent. Beyond the limit of size, only its digest is kept."""

    type = "agent_file"

    path: str
    sha256: str
    source_text: str | None = None


class BaselineFile(Event):
    """An editable file as the task ships it. With the edits, it rebuilds any step's code."""

    type = "baseline_file"

    path: str
    content: str


class StepStarted(Event):
    """Opens a step, with its idea and its parent. Step 0 is the baseline."""

    type = "step_started"

    parent_step: Count | None = None
    idea: str | None = None
    proposal_hash: str | None = None
    rng_position: Count | None = None


class FileEdited(Event):
    """One file that a step changed against its parent."""

    type = "file_edited"

    path: str
    change: Literal["add", "modify", "delete"]
    diff: str
    content: str | None


class EditRefused(Event):
    """One file of a rejected step; `reason` is set on those that were at fault."""

    type = "edit_refused"

    path: str
    content: str | None
    reason: str | None


class CommandRan(Event):
    """One stage, or the scorer, with its output."""

    type = "command_ran"

    stage: str
    command: str
    exit_code: int | None = None
    limit_hit: Limit | None = None
    seconds: float | None = None
    cpu_seconds: float | None = None
    max_rss_bytes: Count | None = None
    stdout: str | None = None
    stderr: str | None = None
    dropped_bytes: Count | None = None
    warm: bool | None = None


class ModelCalled(Event):
    """One call to a model.

    Cached tokens are part of `input_tokens`, and reasoning tokens of `output_tokens`.
    """

    type = "model_called"

    model: str | None = None
    input_tokens: Count | None = None
    cached_input_tokens: Count | None = None
    cache_write_tokens: Count | None = None
    output_tokens: Count | None = None
    reasoning_tokens: Count | None = None
    cost_usd: Annotated[float, Field(ge=0)] | None = None
    seconds: float | None = None
    request: JsonValue = None
    response: str | None = None
    request_hash: str | None = None  # set by `Lab.ask`, which finds the reply by it on resume
    reason: str | None = None  # why the reply cannot be used, such as truncation
    label: str | None = None  # what the call was for
    result: JsonValue = None  # the reply as a message, where it holds more than its text


class ValueRecorded(Event):
    """A function's result, or the class (`kind`) and text of what it raised."""

    type = "value_recorded"

    key: str
    result: JsonValue = None
    kind: str | None = None
    error: str | None = None
    rng_position: Count | None = None


class AgentActed(Event):
    """One row of an outside program's transcript."""

    type = "agent_acted"

    kind: str
    command: str | None = None
    exit_code: int | None = None
    response: str | None = None
    result: JsonValue = None


class Scored(Event):
    """One number that was reported for a step."""

    type = "scored"

    split: Split
    metric: str
    value: float


class StepEnded(Event):
    """Makes the step count. `feedback_text` is the output as the agent saw it."""

    type = "step_ended"

    status: StepStatus
    reason: str | None = None
    val_score: float | None = None
    test_score: float | None = None
    code_hash: str | None = None
    unchanged: bool | None = None
    seconds: float | None = None
    feedback_text: str | None = None


class StepTested(Event):
    """The test score of a step that had ended without one."""

    type = "step_tested"

    test_score: float | None = None
    reason: str | None = None


class SeedMeasured(Event):
    """Unchanged code on a fresh seed: a task's baseline, or a step of the run `about_run`.

    A finished run's log is never rewritten, so these events and those of `StepLabelled` are written
    to separate logs, which belong to no run.
    """

    type = "seed_measured"

    about_run: str | None = None
    task: str
    task_version: str
    profile: str
    seed: Count
    draw: Count | None = None
    secret_id: str | None = None
    status: StepStatus
    val_score: float | None = None
    test_score: float | None = None
    seconds: float | None = None


class StepConfirmed(Event):
    """A run's selected step and its baseline, both scored on one fresh seed.

    It is in the run's own log, or in a separate one that names the run as `about_run`. Step 0 says
    that the run had no valid step.
    """

    type = "step_confirmed"

    about_run: str | None = None
    confirm_seeds: Count  # how many seeds the confirmation has in all
    seed: Count
    draw: Count | None = None
    status: StepStatus
    reason: str | None = None
    val_score: float | None = None
    test_score: float | None = None
    baseline_val_score: float | None = None
    baseline_test_score: float | None = None
    seconds: float | None = None


class RunPlanned(Event):
    """One run that a sweep set out to make. Its fields are those that `RunStarted` will have."""

    type = "run_planned"

    study: str | None = None
    task: str
    task_version: str | None = None
    profile: str | None = None
    feedback: Split | None = None
    agent: str
    agent_hash: str | None = None
    params: JsonValue = None
    model: str | None = None
    round: Count | None = None
    seed: Count | None = None
    steps_assigned: Count | None = None
    max_seconds: float | None = None
    max_tokens: Count | None = None
    max_cost_usd: float | None = None
    draw: Count | None = None
    secret_id: str | None = None


class RunExcluded(Event):
    """Leaves the run `about_run` out of the tables, or takes it back in. The latest one holds."""

    type = "run_excluded"

    about_run: str
    excluded: bool
    reason: str | None = None


class RunRenamed(Event):
    """Gives the run `about_run` another agent name. The latest one holds."""

    type = "run_renamed"

    about_run: str
    agent: str
    merged: bool = False  # runs of this name are one entry, although their code differs


class StepLabelled(Event):
    """A model's judgement of a step of the run `about_run`."""

    type = "step_labelled"

    about_run: str
    model: str
    metric: str
    value: float | None = None
    reason: str | None = None


class RunEnded(Event):
    """Ends an attempt. Unless its status is `finished`, the run can be resumed."""

    type = "run_ended"

    status: RunStatus
    stop_reason: str | None = None
    error: str | None = None


EVENT_TYPES: dict[str, type[Event]] = {kind.type: kind for kind in Event.__subclasses__()}
