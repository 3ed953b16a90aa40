"""What a sweep prints before and after its runs."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import get_args

from fmlbench.cli.display.tables import Table
from fmlbench.execution.machine import usable_cores
from fmlbench.places import StrPath
from fmlbench.scheduler.cost import CostEstimate
from fmlbench.scheduler.estimate import Estimate
from fmlbench.scheduler.grid import Cell, Entry, GridTask
from fmlbench.scheduler.placement import Local, Placement
from fmlbench.scheduler.reusable import runs_on_other_versions, shorter_runs
from fmlbench.scheduler.scheduler import Scheduler
from fmlbench.scheduler.shards import Shard
from fmlbench.scheduler.state import CellState
from fmlbench.scheduler.sweep_file import SweepFile
from fmlbench.store.progress import RunProgress
from fmlbench.terminal import duration, note, warn

STATES: tuple[CellState, ...] = get_args(CellState)
_NAMES = ("task", "agent", "model")
_FIGURES = (
    *("done", "running", "interrupted", "failed", "missing"),
    *("steps_left", "minutes_left", "cost_usd", "usd_left", "excluded"),
)
_MOST_LISTED = 20


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 0.1 or not amount else f"${amount:.2g}"


def census(scheduler: Scheduler) -> str:
    """Count the cells in each state, as in "3 done, 1 missing"."""
    counts = Counter(map(scheduler.state.of, scheduler.cells))
    return ", ".join(f"{counts[state]:,} {state}" for state in STATES if counts[state]) or "none"


def introduce(file: SweepFile, shard: Shard, placement: Placement, scheduler: Scheduler) -> None:
    """Say what the sweep is about to do, and warn of what may surprise the user."""
    runs = counted(len(scheduler.cells), "run")
    part = f", shard {shard.number}/{shard.count}" if shard.count > 1 else ""
    note(f"Sweep {file.path.stem}{part}: {runs}; {census(scheduler)}.")
    unfinished = scheduler.unfinished
    if differing := scheduler.state.near_misses(scheduler.plan):
        note(f"Similar runs in the store do not count, since this differs: {', '.join(differing)}.")
    _tell_reusable(scheduler)
    _tell_left_alone(scheduler)
    if unfinished:
        note(_placed(placement))
        _tell_limit(scheduler, [cell.entry for cell in unfinished if cell.entry.may_pay])
        threads = placement.threads * max(cell.entry.options.workers for cell in unfinished)
        wanted = min(placement.jobs, len(unfinished)) * threads
        if isinstance(placement, Local) and wanted > usable_cores():
            cores = counted(usable_cores(), "core")
            warn(f"{wanted} threads will share {cores}, so steps may run into their time limits.")
    for cell in scheduler.cells:
        if cell.on.problem:
            warn(f"{cell.task} cannot run: {cell.on.problem}")
    for name in sorted(scheduler.state.done_by_other_code(scheduler.cells)):
        warn(
            f"the code of {name} has changed since some of its runs finished. They count as done; "
            "give it another `name` to run them again."
        )


def _tell_reusable(scheduler: Scheduler) -> None:
    """Say what `--extend` saves or would save, and what `rescore` would."""
    state, own = scheduler.state, set(scheduler.cells)
    shorter = [run for cell, run in shorter_runs(state, scheduler.plan).items() if cell in own]
    if shorter and state.to_extend:
        note(f"Extending {counted(len(shorter), 'shorter run')} saves {_work_of(shorter)}.")
    elif shorter:
        note(
            f"{counted(len(shorter), 'run')} will start afresh. --extend would continue the "
            f"store's shorter ones, and save {_work_of(shorter)}."
        )
    older = [run for c, run in runs_on_other_versions(state, scheduler.plan).items() if c in own]
    if older:
        study = older[0].started["study"]
        which = f"--study {shlex.quote(study)}" if study else " ".join(run.run_id for run in older)
        note(
            f"{counted(len(older), 'run')} will start afresh on a new version of a task. "
            f"`fmlbench rescore {which}` would fill them with the store's code and no model call, "
            f"and save the search for {_work_of(older)}."
        )


def _work_of(runs: list[RunProgress]) -> str:
    steps, paid = counted(sum(run.steps for run in runs), "step"), sum(run.cost_usd for run in runs)
    return f"{steps} and {dollars(paid)}" if paid else steps


def _tell_left_alone(scheduler: Scheduler) -> None:
    """Name the runs that are not made again, although the tables lack something of them."""
    state = scheduler.state
    _list(
        f"{cell.label}: run {run.run_id} is excluded, and is not repeated."
        for cell in scheduler.cells
        if (run := state.run_of(cell)) and state.of(cell) == "excluded"
    )
    if lacking := state.unconfirmed(scheduler.cells):
        seeds = max(2, *(cell.entry.options.confirm_seeds for cell in lacking))
        note(
            f"{counted(len(lacking), 'finished run')} had no confirmation. The sweep repeats no "
            f"search; `fmlbench confirm --all --seeds {seeds}` adds it."
        )


def _placed(placement: Placement) -> str:
    each = counted(placement.threads, "thread")
    if not isinstance(placement, Local):
        if placement.gpus:
            each += f" and {placement.gpus:g} GPU"
        return f"On Ray, up to {placement.jobs:,} at once, each with {each}."
    slot = placement.slots[0]
    if slot.cores:
        each += f" on {counted(len(slot.cores), 'core')}"
    if slot.gpu:
        each += " and a GPU"
    return f"{placement.jobs} at once, each with {each}."


def _tell_limit(scheduler: Scheduler, paying: list[Entry]) -> None:
    limits = [entry.options.max_cost_usd for entry in paying]
    if scheduler.limit_usd is not None:
        spent = scheduler.state.spent(scheduler.cells)
        note(f"Spent {dollars(spent)} of at most {dollars(scheduler.limit_usd)}.")
    elif limits and all(limits):
        most = dollars(sum(filter(None, limits)))
        note(f"max_cost is for each run, so these may cost {most}; max_total_cost limits the sum.")
    elif any(entry.options.model for entry in paying):
        note("Nothing limits the spending; max_total_cost would.")


def table(scheduler: Scheduler, estimate: Estimate) -> Table:
    """Return a row for each task and entry, with its runs' states and what is left."""
    groups: dict[GridTask, dict[Entry, list[Cell]]] = defaultdict(lambda: defaultdict(list))
    for cell in scheduler.cells:
        groups[cell.on][cell.entry].append(cell)
    rows, cost = [], CostEstimate(scheduler.state)
    for entries in groups.values():
        for entry, cells in entries.items():
            counts = Counter(map(scheduler.state.of, cells))
            seconds = estimate.wall_seconds(cells, jobs=1)
            rows.append(
                {"task": cells[0].task, "agent": entry.options.agent, "model": entry.options.model}
                | {state: counts[state] for state in STATES}
                | {
                    "steps_left": sum(map(scheduler.state.steps_left, cells)),
                    "minutes_left": seconds and round(seconds / 60, 2),
                    "cost_usd": scheduler.state.spent(cells),
                    "usd_left": cost.total(cells),
                    "grid": entry.grid_values or None,
                }
            )
    has_grid = any(row["grid"] for row in rows)  # it then tells the rows apart
    names = [*_NAMES, "grid", *_FIGURES] if has_grid else [*_NAMES, *_FIGURES, "grid"]
    return Table(names, [[row[name] for name in names] for row in rows])


def forecast(scheduler: Scheduler, estimate: Estimate, placement: Placement) -> None:
    """Say, after a dry run, what cannot run, what the rest will take, and what it can detect."""
    for reason in scheduler.refusals():
        warn(reason)
    if scheduler.unfinished:
        _tell_time(scheduler, estimate, placement)
        _tell_cost(scheduler)
    else:
        note("\nNothing is left to do.")
    _tell_power(scheduler)


def _tell_time(scheduler: Scheduler, estimate: Estimate, placement: Placement) -> None:
    unfinished = scheduler.unfinished
    left = f"\n{counted(sum(map(scheduler.state.steps_left, unfinished)), 'step')} left"
    if (seconds := estimate.wall_seconds(unfinished, placement.jobs)) is None:
        unknown = {cell.task: 0 for cell in unfinished if estimate.seconds_left(cell) is None}
        return note(
            f"{left}. No estimate yet, for want of a baseline of {', '.join(unknown)}. "
            "--measure, without --ray, runs each once."
        )
    time = f"about {duration(seconds)} with {min(placement.jobs, len(unfinished)):,} at once"
    if confirming := sum(cell.entry.options.confirm_seeds > 0 for cell in unfinished):
        time += f", which includes confirming {counted(confirming, 'run')}"
    note(
        f"{left}: {time}. "
        "Until an entry has taken steps, this assumes the baseline's time and no wait for a model."
    )


def _tell_cost(scheduler: Scheduler) -> None:
    estimate = CostEstimate(scheduler.state)
    each = {
        cell: estimate.dollars_left(cell) for cell in scheduler.unfinished if cell.entry.may_pay
    }
    known = [amount for amount in each.values() if amount is not None]
    if amount := sum(known):
        which = "The rest" if len(known) == len(each) else f"Of these, {counted(len(known), 'run')}"
        note(
            f"{which} will cost about {dollars(amount)}, going by the store's most similar runs "
            "with the same model."
        )
        limit = scheduler.limit_usd
        if limit is not None and scheduler.state.spent(scheduler.cells) + amount > limit:
            warn(f"at that rate, the limit of {dollars(limit)} stops the sweep before its end.")
    unknown = {cell.entry.options.model for cell in each if each[cell] is None}
    if models := sorted(filter(None, unknown)):
        note(
            f"No estimate of the cost with {', '.join(models)}, since the store has no priced "
            "steps to go by. One short `fmlbench run` gives some."
        )


def _tell_power(scheduler: Scheduler) -> None:
    """Say what the whole grid can detect, for each profile and feedback mode in it."""
    from fmlbench.analysis.power import design_power

    boards: dict[tuple[str, str], list[Cell]] = defaultdict(list)
    for cell in scheduler.plan:
        boards[cell.entry.options.profile, cell.entry.options.feedback].append(cell)
    for (profile, feedback), cells in boards.items():
        tasks, rounds = {cell.task for cell in cells}, len({cell.round for cell in cells})
        power = design_power(scheduler.store, tasks, rounds, profile=profile, feedback=feedback)
        note(f"Profile {profile}, {feedback} feedback: {power}" if len(boards) > 1 else str(power))


def conclude(scheduler: Scheduler, store: StrPath | None) -> None:
    """Say how the sweep ended, and what to type next."""
    note(f"\n{counted(len(scheduler.cells), 'run')}: {census(scheduler)}.")
    _list(f"Failed: {cell.label}" for cell in scheduler.errors)
    if not (unfinished := scheduler.unfinished):
        where = f" --store {shlex.quote(str(store))}" if store else ""
        has_grid = any(cell.entry.varied for cell in scheduler.cells)
        query = "parameter_effect" if has_grid else "leaderboard"
        return note(f"Next: fmlbench query {query}{where}")
    if scheduler.interrupted:
        note("Interrupted. Every step that ended is in the store.")
    elif scheduler.limit_reached and any(cell.entry.may_pay for cell in unfinished):
        spent, limit = scheduler.state.spent(scheduler.cells), scheduler.limit_usd or 0
        return note(
            f"Stopped at the spending limit: {dollars(spent)} of {dollars(limit)}. Raise "
            "max_total_cost and repeat the command to go on."
        )
    note("Repeat the command to go on with the rest.")


def _list(lines: Iterable[str]) -> None:
    listed = list(lines)
    for line in listed[:_MOST_LISTED]:
        note(line)
    if len(listed) > _MOST_LISTED:
        note(f"... and {len(listed) - _MOST_LISTED:,} more.")
