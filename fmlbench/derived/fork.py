"""Makes a run that inherits another's first steps, and may go on with another agent or model."""

from fmlbench.derived.source import SourceRun
from fmlbench.digests import digest
from fmlbench.errors import InputError
from fmlbench.events import ModelCalled, RunResumed
from fmlbench.lab.attempt import agent_fields, agent_files
from fmlbench.lab.inheritance import Inheritance
from fmlbench.lab.options import AgentIdentity, RunOptions
from fmlbench.llm.endpoint import MUTATOR
from fmlbench.llm.settings import split_params
from fmlbench.store.rows import Row


def check_forkable(source: SourceRun, step: int, steps: int) -> None:
    if step > source.last_step:
        raise InputError(
            f"Run {source.run_id} has no step {step}; its steps go from 0 to {source.last_step}."
        )
    if steps <= step:
        raise InputError(f"--steps counts the {step} inherited steps too, so give more than that.")


def begin_fork(
    source: SourceRun, step: int, options: RunOptions, agent: AgentIdentity, place: str
) -> str:
    """Write the log of the fork as far as `step`, and return the fork's id."""
    logged, first = source.logged, source.logged.started
    inheritance = Inheritance(given=step)
    if _can_replay(source, step, options, agent):
        inheritance = logged.inheritance.replayed(step, first.steps_assigned or step)
    started = source.started(
        options,
        inheritance,
        place,
        forked_from=source.run_id,
        forked_at=step,
        forked_agent=_whose_steps(source),
        **options.model_dump(include={"params", "model", "agent_hash", "study"}),
        **agent_fields(agent),
        agent_bytes_hash=agent.bytes_hash,
        confirm_seeds=source.confirm_seeds or options.confirm_seeds,
        # What the first agent could see and reach went into the inherited code.
        network="open" if first.network == "open" else options.network,
        agent_isolation="in_process"
        if first.agent_isolation == "in_process"
        else options.agent_isolation,
    )
    inherited = source.with_notes(_rows_through(source.rows, step), step)
    return source.begin_log([started, *agent_files(agent)], inherited)


def _whose_steps(source: SourceRun) -> str:
    """Name the source's agent and model, with a digest that tells its variants apart."""
    first = source.logged.started
    variant = digest([first.agent_hash, first.params, first.forked_agent, first.forked_at])[:6]
    return " with ".join(filter(None, [source.agent, first.model])) + f" ({variant})"


def _can_replay(source: SourceRun, step: int, options: RunOptions, agent: AgentIdentity) -> bool:
    """Tell whether the agent would propose the inherited steps again, and so regain its state."""
    first, before = source.logged.started, source.logged.options_with({})
    same_code = first.agent_hash in (agent.hash, agent.format_1_hash)
    if not same_code or first.proposer_revision != agent.proposer_revision:
        return False
    if first.forked_at and step < first.forked_at:  # that step had yet another agent or model
        return False
    if split_params(before.params)[0] != split_params(options.params)[0]:
        return False
    if (before.model, before.model_settings) == (options.model, options.model_settings):
        return True
    if {before.model, options.model} & {None, MUTATOR}:
        return False
    # In a batch the first model has proposed the next step too, and its reply would be used.
    calls = {row["step"] for row in source.rows if row["type"] == ModelCalled.type}
    return step == source.last_step or step + 1 in calls


def _rows_through(rows: list[Row], step: int) -> list[Row]:
    """Return the events of the steps up to this one, with the attempts that they were made in."""
    last = max(row["seq"] for row in rows if row.get("step", step + 1) <= step)
    return [
        row
        for row in rows[: last + 1]
        if row["type"] == RunResumed.type or row.get("step", step + 1) <= step
    ]
