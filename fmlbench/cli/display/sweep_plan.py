"""What a sweep prints before and after its runs."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import get_args

from fmlbench.cli.display.tables import Table
from fmlbench.execution.machine import usable_cores
from fmlbench.scheduler.estimate import Estimate
from fmlbench.scheduler.grid import Cell, Entry, Subject
from fmlbench.scheduler.job import JobEnded, Printed, Report
from fmlbench.scheduler.placement import Local, Placement
from fmlbench.scheduler.scheduler import Scheduler
from fmlbench.scheduler.shards import Shard
from fmlbench.scheduler.state import State
from fmlbench.scheduler.sweep_file import SweepFile
from fmlbench.task.spec import DEFAULT_PROFILE
from fmlbench.terminal import duration, note, warn

STATES: tuple[State, ...] = get_args(State)
_MOST_LISTED = 20


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 0.1 or not amount else f"${amount:.2g}"


def census(driver: Scheduler) -> str:
    counts = Counter(map(driver.ledger.state, driver.cells))
    return ", ".join(f"{counts[state]:,} {state}" for state in STATES if counts[state]) or "none"


def introduce(file: SweepFile, shard: Shard, placement: Placement, driver: Scheduler) -> None:
    part = f", shard {shard.number}/{shard.count}" * (shard.count > 1)
    note(f"Sweep {file.path.stem}{part}: {counted(len(driver.cells), 'run')}; {census(driver)}.")
    unfinished = driver.unfinished
    if differing := driver.ledger.near_misses(driver.cells):
        note(f"Similar runs in the store do not count, since this differs: {', '.join(differing)}.")
    if unfinished:
        note(_placed(placement))
        _tell_limit(driver, [cell.entry for cell in unfinished if cell.entry.may_pay])
        threads = placement.threads * max(cell.entry.options.workers for cell in unfinished)
        wanted = min(placement.jobs, len(unfinished)) * threads
        if isinstance(placement, Local) and wanted > usable_cores():
            cores = counted(usable_cores(), "core")
            warn(f"{wanted} threads will share {cores}, so steps may run into their time limits.")
    for cell in driver.cells:
        if cell.subject.problem:
            warn(f"{cell.task} cannot run: {cell.subject.problem}")
        run, options = driver.ledger.run_of(cell), cell.entry.options
        if run and run.ending == "finished" and run.started["agent_hash"] != options.agent_hash:
            warn(
                f"the code of {options.agent} has changed since some of its runs finished. They "
                "count as done; give it another `name` to run them again."
            )


def _placed(placement: Placement) -> str:
    threads = counted(placement.threads, "thread")
    if not isinstance(placement, Local):
        gpus = f" and {placement.gpus:g} GPU" * bool(placement.gpus)
        return f"On Ray, up to {placement.jobs:,} at once, each with {threads}{gpus}."
    share = placement.shares[0]
    cores = f" on {counted(len(share.cores), 'core')}" * bool(share.cores)
    return f"{placement.jobs} at once, each with {threads}{cores}{' and a GPU' * bool(share.gpu)}."


def _tell_limit(driver: Scheduler, paying: list[Entry]) -> None:
    limits = [entry.options.max_cost_usd for entry in paying]
    if driver.limit_usd is not None:
        spent = driver.ledger.spent(driver.cells)
        note(f"Spent {dollars(spent)} of at most {dollars(driver.limit_usd)}.")
    elif limits and all(limits):
        most = dollars(sum(filter(None, limits)))
        note(f"max_cost is for each run, so these may cost {most}; max_total_cost limits the sum.")
    elif any(entry.options.model for entry in paying):
        note("Nothing limits the spending; max_total_cost would.")


def table(driver: Scheduler, estimate: Estimate) -> Table:
    groups: dict[Subject, dict[Entry, list[Cell]]] = defaultdict(lambda: defaultdict(list))
    for cell in driver.cells:
        groups[cell.subject][cell.entry].append(cell)
    rows = []
    for entries in groups.values():
        for entry, cells in entries.items():
            counts = Counter(map(driver.ledger.state, cells))
            seconds = estimate.wall_seconds(cells, jobs=1)
            rows.append(
                {"task": cells[0].task, "agent": entry.options.agent, "model": entry.options.model}
                | {state: counts[state] for state in STATES}
                | {
                    "steps_left": sum(map(estimate.steps_left, cells)),
                    "minutes_left": seconds and round(seconds / 60, 2),
                    "cost_usd": driver.ledger.spent(cells),
                }
            )
    columns = ["task", "agent", "model", *STATES, "steps_left", "minutes_left", "cost_usd"]
    return Table(columns, [[row[name] for name in columns] for row in rows])


def measure_baselines(
    driver: Scheduler, estimate: Estimate, placement: Placement, asked: bool | None
) -> None:
    """Unasked, only the quick ones."""

    def hear(report: Report) -> None:
        if isinstance(report, Printed):
            note(report.line)
        elif isinstance(report, JobEnded) and report.error:
            warn(str(report.error))

    if not isinstance(placement, Local):
        return
    tried = set()
    for cell in driver.unfinished:
        subject = cell.subject
        wanted = subject.profile == DEFAULT_PROFILE if asked is None else asked
        if wanted and subject.version and subject not in tried:
            tried.add(subject)
            if estimate.seconds_left(cell) is None:
                estimate.measure_baseline(cell, placement.shares[0], hear)


def forecast(
    driver: Scheduler, estimate: Estimate, placement: Placement, refusals: list[str]
) -> None:
    for reason in refusals:
        warn(reason)
    if not (unfinished := driver.unfinished):
        return note("\nNothing is left to do.")
    left = f"\n{counted(sum(map(estimate.steps_left, unfinished)), 'step')} left"
    if (seconds := estimate.wall_seconds(unfinished, placement.jobs)) is None:
        unknown = {cell.task: 0 for cell in unfinished if estimate.seconds_left(cell) is None}
        return note(
            f"{left}. No estimate yet, for want of a baseline of {', '.join(unknown)}. "
            "--measure, without --ray, runs each once."
        )
    note(
        f"{left}: about {duration(seconds)} with {min(placement.jobs, len(unfinished)):,} at once. "
        "Until an entry has taken steps, this assumes the baseline's time and no wait for a model."
    )


def conclude(driver: Scheduler, store: Path | None) -> None:
    note(f"\n{counted(len(driver.cells), 'run')}: {census(driver)}.")
    _list(f"Failed: {cell.label}" for cell in driver.errors)
    if not (unfinished := driver.unfinished):
        where = f" --store {shlex.quote(str(store))}" if store else ""
        return note(f"Next: fmlbench query leaderboard{where}")
    if driver.interrupted:
        note("Interrupted. Every step that ended is in the store.")
    elif driver.limit_reached and any(cell.entry.may_pay for cell in unfinished):
        spent, limit = driver.ledger.spent(driver.cells), driver.limit_usd or 0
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
