"""Makes the longer run that continues a finished one."""

from fmlbench.derived.source import SourceRun
from fmlbench.errors import InputError
from fmlbench.events import AgentActed, ModelCalled, RunEnded, RunStarted, ValueRecorded
from fmlbench.lab.options import RunOptions
from fmlbench.store.rows import Row

# For each reason to stop: the option that moves the limit, and its field of `RunOptions`.
_LIMITS = {
    "max_time": ("--max-time", "max_seconds"),
    "max_tokens": ("--max-tokens", "max_tokens"),
    "max_cost": ("--max-cost", "max_cost_usd"),
}
_PAID_FOR = (ModelCalled.type, ValueRecorded.type, AgentActed.type)


def check_extensible(source: SourceRun) -> None:
    """Refuse a run that has not finished, or that has a longer run already."""
    if source.status != "finished":
        raise InputError(
            f"Run {source.run_id} is {source.status}, and only a finished run can be extended. "
            f"`fmlbench resume {source.run_id}` finishes it, and `fmlbench fork` takes any run."
        )
    if not source.logged.options_with({}).agent_source:
        raise InputError(
            f"Run {source.run_id} belongs to a program with its own main loop, which cannot be "
            f"replayed. `fmlbench fork {source.run_id} --step {source.last_step} --agent AGENT` "
            "goes on from its steps."
        )
    if source.extended_by:
        raise InputError(
            f"Run {source.run_id} has been extended already, as run {source.extended_by}. "
            "Resume, extend or exclude that one."
        )


def check_has_room(source: SourceRun, options: RunOptions) -> None:
    """Refuse a budget under which the longer run could take no further step."""
    if options.steps <= source.last_step:
        raise InputError(
            f"Run {source.run_id} has {source.last_step} steps already. --steps counts them too, "
            "so give more than that."
        )
    if (reason := source.rows[-1].get("stop_reason")) in _LIMITS:
        option, field = _LIMITS[reason]
        if getattr(options, field) <= (spent := getattr(source.logged.started, field)):
            raise InputError(
                f"Run {source.run_id} ended at its {option} of {spent:g}, which holds for the "
                f"longer run as a whole. Give a larger {option} too."
            )


def begin_extension(source: SourceRun, options: RunOptions, place: str) -> str:
    """Write the log of the longer run as far as it is inherited, and return the run's id."""
    logged, last = source.logged, source.last_step
    inheritance = logged.inheritance.replayed(last, logged.started.steps_assigned or last)
    started = source.started(
        options,
        inheritance,
        place,
        extended_from=source.run_id,
        confirm_seeds=source.confirm_seeds or options.confirm_seeds,
    )

    def is_inherited(row: Row) -> bool:
        is_a_bound = row["type"] in (RunStarted.type, RunEnded.type)
        return not is_a_bound and (row.get("step", 0) <= last or row["type"] in _PAID_FOR)

    inherited = source.with_notes(list(filter(is_inherited, source.rows)), last)
    return source.begin_log([started], inherited)
