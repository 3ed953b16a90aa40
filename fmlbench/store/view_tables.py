"""Declares the columns of the public views: the name, type and meaning of each, and the sort key.

The export and its data dictionary follow from these tables. The SQL of the views is in
`migrations/`, and a test holds its columns, their order and their types to what stands here.
Queries never import this module, since SQLModel takes long to import.
"""

from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy.orm import class_mapper, registry
from sqlmodel import (
    ARRAY,
    JSON,
    AutoString,
    Boolean,
    Column,
    DateTime,
    Field,
    Float,
    Integer,
    SQLModel,
)

_DUCKDB_TYPES: dict[type, str] = {
    AutoString: "VARCHAR",
    Integer: "BIGINT",
    Float: "DOUBLE",
    Boolean: "BOOLEAN",
    DateTime: "TIMESTAMP",
    JSON: "JSON",
    ARRAY: "FLOAT[]",
}

# The meanings of the columns that several views share.
_RUN_ID = "The run."
_LOG_ID = "The log that holds this row; `events.run_id` of its event."
_SEQ = "The event's place in its log, from 0."
_TS = "When it was logged, in UTC."
_STEP = "The step's number. 0 is the baseline."
_TASK = "The task's name."
_TASK_VERSION = "A hash of the task's files. Scores of different versions are not comparable."
_PROFILE = "The size at which the task ran."
_SEED = "The seed of the agent and the task's commands."
_DRAW = "The instance of the task's data, as in $FMLBENCH_DRAW. NULL for a task without draws."
_SECRET_ID = "A name for the secret that `draw` was made from. NULL if it was given as a number."
_MODEL = "The language model."
_METRIC = "The metric's name."
_VAL_SCORE = "The main metric on the validation split; NULL unless the step is valid."
_TEST_SCORE = "The main metric on the test split; NULL unless the step is valid and was tested."
_CODE_HASH = "A hash of all editable files; joins `steps` to `embeddings`."
_SECONDS = "Wall time."
_PATH = "The file's path in the task's source."
_COMMAND = "The command line."
_AS_IN_RUNS = "As in `runs`."
_EXIT_CODE = "The command's exit status."
_INHERITED = "Whether it is a copy from the run that this one was made from, and did not run again."


class ViewColumn(NamedTuple):
    name: str
    sql_type: str  # as DuckDB spells it
    meaning: str | None


class ViewRow(SQLModel, registry=registry()):
    """One row of a public view. A subclass's docstring describes the view in the dictionary.

    Any value may be NULL, so the annotations do not repeat that. The tables have a registry of
    their own, in which no table of a user's program can clash with them.
    """

    @classmethod
    def columns(cls) -> list[ViewColumn]:
        """Return the view's columns, in order."""
        types = {column.name: type(column.type) for column in class_mapper(cls).columns}
        return [
            ViewColumn(name, _DUCKDB_TYPES[types[name]], field.description)
            for name, field in cls.model_fields.items()
        ]

    @classmethod
    def sort_key(cls) -> list[str]:
        """Return the names of the columns by which an export sorts the rows."""
        return [column.name for column in class_mapper(cls).primary_key]


def _sorted_by(*columns: str) -> dict[str, object]:
    """Declare a table's sort key. It also stands for the primary key, which SQLModel demands."""
    return {"primary_key": columns}


class EventRow(ViewRow, table=True):
    """One row per event: the whole log, from which every other file but `embeddings` follows."""

    __tablename__ = "events"
    __mapper_args__ = _sorted_by("run_id", "seq")

    run_id: str = Field(description=_RUN_ID)
    seq: int = Field(description=_SEQ)
    ts: datetime = Field(
        sa_type=DateTime,
        description="When it was logged, in UTC. "
        "1970-01-01 where an import's source did not record it.",
    )
    type: str = Field(description="The kind of event; see below.")
    step: int = Field(description=_STEP)
    payload: Any = Field(sa_type=JSON, description="The event's fields, as JSON.")
    elapsed: float = Field(
        description="Seconds since the run began, without any time that it lay interrupted."
    )
    attempt: int = Field(description="0, and one more after each resumption.")
    version: int = Field(description="The version of the event's type.")
    hash: str = Field(description="SHA-256 over the event and the hash before it.")
    transcript_hash: str = Field(
        description="SHA-256 over the event's transcript fields, through which `hash` covers them."
    )
    redacted: bool = Field(description="True where the transcript fields were left out.")


class RunRow(ViewRow, table=True):
    """One row per run of an agent on a task."""

    __tablename__ = "runs"
    __mapper_args__ = _sorted_by("run_id")

    run_id: str = Field(description=_RUN_ID)
    study: str = Field(description="The sweep that started it.")
    task: str = Field(description=_TASK)
    task_version: str = Field(description=_TASK_VERSION)
    profile: str = Field(description=_PROFILE)
    agent: str = Field(description="The agent's name.")
    agent_hash: str = Field(
        description="Which agent it is: a built-in agent's revision, or what a user's agent does."
    )
    params: Any = Field(sa_type=JSON, description="The agent's parameters, as JSON.")
    model: str = Field(description=_MODEL)
    round: int = Field(description="Which repetition of this agent and task it is.")
    seed: int = Field(description=_SEED)
    status: str = Field(description="`running`, `finished`, `interrupted` or `failed`.")
    stop_reason: str = Field(description="Why it ended.")
    steps_assigned: int = Field(description="Its budget of steps.")
    metric: str = Field(description=_METRIC)
    goal: str = Field(description="`max` or `min`: the better direction of the metric.")
    baseline_val: float = Field(description="The unchanged code's validation score.")
    baseline_test: float = Field(description="The unchanged code's test score.")
    scoring: str = Field(
        description="`trusted` (by the task's scorer) or `self_reported` (by the candidate's code)."
    )
    sandbox: str = Field(description="What confined the candidates; `none` if any ran unconfined.")
    agent_isolation: str = Field(
        description="`in_process` or `sandboxed`: whether the agent itself was confined."
    )
    feedback: str = Field(description="The split whose score the agent saw.")
    origin: str = Field(
        description="`native`, or an import's format and the run's place in its source."
    )
    started_at: datetime = Field(
        sa_type=DateTime,
        description="Its start, in UTC; for an `fml` import, in its source's local time.",
    )
    ended_at: datetime = Field(
        sa_type=DateTime, description="Its end, in the same zone as `started_at`."
    )
    seconds: float = Field(description="Wall time, without any that it lay interrupted.")
    metric_best: float = Field(
        description="The best end of the range that normalises an improvement."
    )
    metric_worst: float = Field(description="The worst end of that range.")
    worst_is_baseline: bool = Field(description="Whether the baseline's score is the worst end.")
    max_seconds: float = Field(description="Its budget of time.")
    max_tokens: int = Field(description="Its budget of tokens.")
    max_cost_usd: float = Field(description="Its budget in US dollars.")
    error: str = Field(description="What made it fail.")
    hardware: Any = Field(sa_type=JSON, description="The machine, as JSON.")
    agent_revision: int = Field(
        description="A built-in agent's declared revision. "
        "NULL in a log of format 1, which has "
        "revision 1."
    )
    proposer_revision: int = Field(
        description="The revision of fmlbench's proposer, where a user's agent imports it."
    )
    agent_bytes_hash: str = Field(
        description="A hash of the raw bytes of the agent's code, as provenance."
    )
    format_1_agent_hash: str = Field(
        description="The `agent_hash` that the same user's agent has in a log of format 1."
    )
    confirm_seeds: int = Field(description="On how many fresh seeds it was to be confirmed.")
    network: str = Field(
        description="What an outside program could reach: `gateway`, or `open` if it ever had the "
        "network. NULL for other agents."
    )
    draw: int = Field(description=_DRAW)
    secret_id: str = Field(description=_SECRET_ID)
    extended_from: str = Field(description="The run that this one continues, after `extend`.")
    forked_from: str = Field(description="The run whose first steps it took over, after `fork`.")
    forked_at: int = Field(description="The last of those steps.")
    forked_agent: str = Field(description="The agent and the model that took them.")
    rescored_from: str = Field(description="The run whose code it scored again, after `rescore`.")
    logged_agent: str = Field(description="The agent's name before any `rename`.")
    merged: bool = Field(description="Whether `rename --merge` pooled it with other code.")
    excluded: bool = Field(description="Whether `exclude` left it out of the tables.")
    excluded_why: str = Field(description="The reason that was given for that.")
    cut: bool = Field(description="Whether an option such as `--at-step` hides its later steps.")
    extended_by: str = Field(description="The longer run that continues this one.")
    superseded: bool = Field(description="Whether that run has ended, and counts in its place.")


class StepRow(ViewRow, table=True):
    """One row per executed step, from 1."""

    __tablename__ = "steps"
    __mapper_args__ = _sorted_by("run_id", "step")

    run_id: str = Field(description=_RUN_ID)
    step: int = Field(description=_STEP)
    parent_step: int = Field(
        description="The step whose code it changed; "
        "NULL where an import's source did not record it."
    )
    idea: str = Field(description="The agent's description of the change.")
    status: str = Field(
        description="`ok`, `crashed`, `timeout`, `no_result`, `violation` or `rejected`."
    )
    valid: bool = Field(description="Whether the status is `ok`.")
    val_score: float = Field(description=_VAL_SCORE)
    test_score: float = Field(description=_TEST_SCORE)
    code_hash: str = Field(description=_CODE_HASH)
    seconds: float = Field(description=_SECONDS)
    reason: str = Field(description="Why it is not valid.")
    unchanged: bool = Field(description="Whether its code is the same as its parent's.")
    output: str = Field(description="The output as the agent saw it.")
    ended_at: datetime = Field(sa_type=DateTime, description="Its end, in UTC.")
    inherited: bool = Field(description=_INHERITED)


class EditRow(ViewRow, table=True):
    """One row per file that a step changed against its parent, or the baseline if it has none."""

    __tablename__ = "edits"
    __mapper_args__ = _sorted_by("run_id", "step", "path")

    run_id: str = Field(description=_RUN_ID)
    step: int = Field(description=_STEP)
    path: str = Field(description=_PATH)
    change: str = Field(description="`add`, `modify` or `delete`.")
    diff: str = Field(description="A unified diff.")
    content: str = Field(description="The file's whole new text.")


class BaselineFileRow(ViewRow, table=True):
    """One row per editable file of a run's baseline."""

    __tablename__ = "baseline_files"
    __mapper_args__ = _sorted_by("run_id", "path")

    run_id: str = Field(description=_RUN_ID)
    path: str = Field(description=_PATH)
    content: str = Field(description="The file's text.")


class CommandRow(ViewRow, table=True):
    """One row per command that a step ran."""

    __tablename__ = "commands"
    __mapper_args__ = _sorted_by("run_id", "seq")

    run_id: str = Field(description=_RUN_ID)
    step: int = Field(description=_STEP)
    stage: str = Field(description="The task's stage, or its scorer.")
    command: str = Field(description=_COMMAND)
    exit_code: int = Field(description=_EXIT_CODE)
    timed_out: bool = Field(description="Whether a limit on its wall or CPU time ended it.")
    seconds: float = Field(description=_SECONDS)
    cpu_seconds: float = Field(description="CPU time.")
    max_rss_bytes: int = Field(description="Peak memory.")
    stdout: str = Field(description="Standard output.")
    stderr: str = Field(description="Standard error.")
    limit_hit: str = Field(
        description="`timeout`, `cpu`, `memory`, `output` or `max_time`, if a limit ended it."
    )
    dropped_bytes: int = Field(description="How much of the middle of a long output was not kept.")
    seq: int = Field(description=_SEQ)
    warm: bool = Field(description="Whether it started with the task's `preload` imported.")
    inherited: bool = Field(description=_INHERITED)


class LlmCallRow(ViewRow, table=True):
    """One row per model call, under the run that paid for it. An imported row may sum several."""

    __tablename__ = "llm_calls"
    __mapper_args__ = _sorted_by("run_id", "seq")

    run_id: str = Field(description=_RUN_ID)
    step: int = Field(description=_STEP)
    model: str = Field(description=_MODEL)
    input_tokens: int = Field(description="Tokens sent, cached ones included.")
    cached_input_tokens: int = Field(description="Those of them read from the provider's cache.")
    output_tokens: int = Field(description="Tokens received, reasoning included.")
    reasoning_tokens: int = Field(description="Those of them spent on reasoning.")
    cost_usd: float = Field(description="The price in US dollars.")
    request: Any = Field(sa_type=JSON, description="The messages sent, as JSON.")
    response: str = Field(description="The reply's text.")
    cache_write_tokens: int = Field(description="Those of them written to the provider's cache.")
    seconds: float = Field(description=_SECONDS)
    reason: str = Field(
        description="Why the reply could not be used, or why the gateway estimated its tokens."
    )
    seq: int = Field(description=_SEQ)
    label: str = Field(description="What the agent said that the call was for.")
    message: Any = Field(
        sa_type=JSON, description="The reply as a message, where it holds more than its text."
    )


class ScoreRow(ViewRow, table=True):
    """One row per number from a scorer."""

    __tablename__ = "scores"
    __mapper_args__ = _sorted_by("run_id", "step", "split", "metric")

    run_id: str = Field(description=_RUN_ID)
    step: int = Field(description=_STEP)
    split: str = Field(description="`val` or `test`.")
    metric: str = Field(description=_METRIC)
    value: float = Field(description="The number.")


class SeedScoreRow(ViewRow, table=True):
    """One row per measurement of unchanged code on a fresh seed."""

    __tablename__ = "seed_scores"
    __mapper_args__ = _sorted_by("run_id", "step", "log_id", "seed")

    log_id: str = Field(description=_LOG_ID)
    run_id: str = Field(description="The run whose step was measured; NULL for a task's baseline.")
    step: int = Field(description=_STEP)
    task: str = Field(description=_TASK)
    task_version: str = Field(description=_TASK_VERSION)
    profile: str = Field(description=_PROFILE)
    seed: int = Field(description=_SEED)
    status: str = Field(description="As in `steps`.")
    val_score: float = Field(description=_VAL_SCORE)
    test_score: float = Field(description=_TEST_SCORE)
    seconds: float = Field(description=_SECONDS)
    ts: datetime = Field(sa_type=DateTime, description=_TS)
    draw: int = Field(description=_DRAW)
    secret_id: str = Field(description=_SECRET_ID)


class LabelRow(ViewRow, table=True):
    """One row per model-labelled judgement of a step."""

    __tablename__ = "labels"
    __mapper_args__ = _sorted_by("run_id", "step", "log_id")

    log_id: str = Field(description=_LOG_ID)
    run_id: str = Field(description=_RUN_ID)
    step: int = Field(description=_STEP)
    model: str = Field(description="The judge.")
    metric: str = Field(description=_METRIC)
    value: float = Field(description="The label.")
    reason: str = Field(description="The judge's explanation.")
    ts: datetime = Field(sa_type=DateTime, description=_TS)


class TranscriptRow(ViewRow, table=True):
    """One row per entry in an outside agent's transcript."""

    __tablename__ = "transcripts"
    __mapper_args__ = _sorted_by("run_id", "seq")

    run_id: str = Field(description=_RUN_ID)
    seq: int = Field(description=_SEQ)
    step: int = Field(description=_STEP)
    kind: str = Field(description="The kind of entry, such as `message`, `command` or `result`.")
    command: str = Field(description=_COMMAND)
    exit_code: int = Field(description=_EXIT_CODE)
    text: str = Field(description="The entry's text.")
    details: Any = Field(sa_type=JSON, description="Anything further, as JSON.")


class AgentFileRow(ViewRow, table=True):
    """One row per file of a user's agent."""

    __tablename__ = "agent_files"
    __mapper_args__ = _sorted_by("run_id", "attempt", "path")

    run_id: str = Field(description=_RUN_ID)
    attempt: int = Field(description="0, or the resumption at which the agent had changed.")
    path: str = Field(
        description="The file's path, from the agent's folder or from above its package."
    )
    sha256: str = Field(description="The digest of the file's bytes.")
    content: str = Field(
        description="The file's text, without keys. "
        "NULL if it is no text, or beyond the limit of size."
    )


class ConfirmationRow(ViewRow, table=True):
    """One row per fresh seed on which a run's selected step and its baseline were scored."""

    __tablename__ = "confirmations"
    __mapper_args__ = _sorted_by("run_id", "step", "seed", "log_id")

    log_id: str = Field(description=_LOG_ID)
    run_id: str = Field(description=_RUN_ID)
    step: int = Field(description="The selected step; 0 if the run had no valid step.")
    seeds: int = Field(description="How many seeds the confirmation has in all.")
    seed: int = Field(description="The fresh seed.")
    status: str = Field(description="How the step ended on this seed, as in `steps`.")
    reason: str = Field(description="Why the step or the baseline has no score on this seed.")
    val_score: float = Field(description=_VAL_SCORE)
    test_score: float = Field(description=_TEST_SCORE)
    baseline_val: float = Field(description="The baseline's validation score on this seed.")
    baseline_test: float = Field(description="The baseline's test score on this seed.")
    seconds: float = Field(description=_SECONDS)
    ts: datetime = Field(sa_type=DateTime, description=_TS)
    draw: int = Field(description="The fresh draw. NULL for a task without draws.")


class PlannedRunRow(ViewRow, table=True):
    """One row per run that a sweep set out to make."""

    __tablename__ = "planned_runs"
    __mapper_args__ = _sorted_by("log_id", "seq")

    log_id: str = Field(description=_LOG_ID)
    seq: int = Field(description=_SEQ)
    study: str = Field(description=_AS_IN_RUNS)
    task: str = Field(description=_TASK)
    task_version: str = Field(description=_TASK_VERSION)
    profile: str = Field(description=_PROFILE)
    feedback: str = Field(description=_AS_IN_RUNS)
    agent: str = Field(description=_AS_IN_RUNS)
    agent_hash: str = Field(description=_AS_IN_RUNS)
    params: Any = Field(sa_type=JSON, description=_AS_IN_RUNS)
    model: str = Field(description=_MODEL)
    round: int = Field(description=_AS_IN_RUNS)
    seed: int = Field(description=_SEED)
    steps_assigned: int = Field(description=_AS_IN_RUNS)
    max_seconds: float = Field(description=_AS_IN_RUNS)
    max_tokens: int = Field(description=_AS_IN_RUNS)
    max_cost_usd: float = Field(description=_AS_IN_RUNS)
    ts: datetime = Field(sa_type=DateTime, description=_TS)
    draw: int = Field(description=_DRAW)
    secret_id: str = Field(description=_SECRET_ID)


class DecisionRow(ViewRow, table=True):
    """One row per run that `exclude` or `rename` was given. The latest of each kind holds."""

    __tablename__ = "decisions"
    __mapper_args__ = _sorted_by("run_id", "ts", "log_id")

    log_id: str = Field(description=_LOG_ID)
    seq: int = Field(description=_SEQ)
    run_id: str = Field(description=_RUN_ID)
    excluded: bool = Field(description="True for `exclude`, and false for `exclude --undo`.")
    reason: str = Field(description="Why.")
    agent: str = Field(description="The name that `rename` gave.")
    merged: bool = Field(description="Whether it was `rename --merge`.")
    ts: datetime = Field(sa_type=DateTime, description=_TS)


class EmbeddingRow(ViewRow, table=True):
    """One row per distinct code and embedder, for the code that had been embedded."""

    __tablename__ = "embeddings"
    __mapper_args__ = _sorted_by("code_hash", "embedder")

    code_hash: str = Field(description=_CODE_HASH)
    embedder: str = Field(
        description="The model that made the vector. "
        "Vectors of different models are not comparable."
    )
    vector: list[float] = Field(
        sa_column=Column(ARRAY(Float)),
        description="The sum, over the code's chunks of 510 tokens, "
        "of the last hidden state at "
        "position 0.",
    )


VIEW_TABLES = {str(table.__tablename__): table for table in ViewRow.__subclasses__()}
