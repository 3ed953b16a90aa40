"""Finds the runs that fill no cell of a sweep, but would after `--extend` or `rescore`."""

from collections import defaultdict
from collections.abc import Iterator

from fmlbench.scheduler.grid import Cell, cell_key
from fmlbench.scheduler.state import SweepState
from fmlbench.store.progress import RunProgress


def shorter_runs(state: SweepState, plan: list[Cell]) -> dict[Cell, RunProgress]:
    """Give each missing cell the longest run that differs from it only by a smaller `steps`.

    A run is extended once at most, and only by the agent that it had.
    """
    found: dict[Cell, RunProgress] = {}
    for cell, runs in _alike_but_for("steps_assigned", state, plan):
        agent = cell.entry.agent.identity
        fitting = [
            run
            for run in runs
            if run.steps and run.started["steps_assigned"] < cell.entry.options.steps
            if run.started["agent_hash"] in (agent.hash, agent.format_1_hash)
            if run not in found.values() and not state.is_live(run)
        ]
        if fitting:
            # Of equals the first, as the leaderboard counts.
            found[cell] = min(fitting, key=lambda run: (-run.steps, str(run.started["ts"])))
    return found


def runs_on_other_versions(state: SweepState, plan: list[Cell]) -> dict[Cell, RunProgress]:
    """Give each missing cell the latest finished run that differs only by its task's version."""
    return {
        cell: max(finished, key=lambda run: str(run.started["ts"]))
        for cell, runs in _alike_but_for("task_version", state, plan)
        if cell.on.version and (finished := [run for run in runs if run.ending == "finished"])
    }


def _alike_but_for(
    field: str, state: SweepState, plan: list[Cell]
) -> Iterator[tuple[Cell, list[RunProgress]]]:
    """Yield each missing cell with the spare runs that would fill it, were it not for `field`."""
    in_use = {run.run_id for cell in plan for run in state.runs_of(cell)}
    spare = defaultdict(list)
    for run, fields in state.countable():
        if run.run_id not in in_use:
            spare[cell_key(fields | {field: None})].append(run)
    for cell in plan if spare else ():
        if state.of(cell) == "missing":
            yield cell, spare[cell_key(cell.fields | {field: None})]
