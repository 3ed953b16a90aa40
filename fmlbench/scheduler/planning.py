"""From what a user asked for to work that is ready to start, checked before anything is set up."""

import math
import threading
from collections.abc import Iterable
from functools import cache, partial
from typing import Any

from fmlbench.agents.loading.registry import find_agent
from fmlbench.errors import InputError, unknown_name
from fmlbench.lab.resume import LoggedRun, refuse_extended
from fmlbench.lab.session import draws_in
from fmlbench.llm.preflight import check_server
from fmlbench.places import StrPath
from fmlbench.scheduler.backends.slots import resource_slots
from fmlbench.scheduler.continuing import agent_of, check_entry, continued_options
from fmlbench.scheduler.grid import Cell, Entry, GridTask
from fmlbench.scheduler.job import Job
from fmlbench.scheduler.placement import Local, Placement
from fmlbench.scheduler.reusable import shorter_runs
from fmlbench.scheduler.scheduler import Scheduler
from fmlbench.scheduler.shards import Shard
from fmlbench.scheduler.sweep_file import SweepFile
from fmlbench.scheduler.sweep_grid import cells_of
from fmlbench.scheduler.sweep_secret import sweep_secret
from fmlbench.store.layout import Store
from fmlbench.store.progress import RunProgress
from fmlbench.task.loading import find_task
from fmlbench.task.prepared import prepare_task


def plan_run(
    store: Store, task: StrPath, agent: str, *, rounds: int = 1, jobs: int = 1, **options: Any
) -> Scheduler:
    """Plan `fmlbench run`: a grid of one entry, whose runs start whatever the store holds.

    `options` are those of `Entry.of`.
    """
    store.require_writable()
    for name, count in (("rounds", rounds), ("jobs", jobs)):
        if type(count) is not int or count < 1:
            raise InputError(f"{name} takes a whole number from 1, not {count!r}.")
    if "round" in options:
        raise unknown_name("option", "round", ["rounds"])
    found = find_task(task)
    entry = Entry.of(find_agent(agent), rounds, **options)
    check_entry(entry.agent, entry.options)
    first = entry.options
    found = found.at_profile(first.profile)
    draws = draws_in(store, found.spec, first.profile, first.draw)
    # Once, with progress shown, rather than by each job.
    prepared = prepare_task(found, first.profile, draws.of_seed(first.seed).draw)
    on_task = GridTask(found, prepared.profile, draws, prepared.version)
    cells = [Cell(on_task, entry, number) for number in range(rounds)]
    # A single round stays here, where a debugger can reach it. Threads would share their modules.
    if rounds == 1 and threading.current_thread() is threading.main_thread():
        return Scheduler(store, cells, None, reuse=False)
    threads = entry.options.threads or 1
    placement = Local(resource_slots(min(jobs, rounds), threads), threads)
    return Scheduler(store, cells, placement, reuse=False)


def plan_sweep(
    store: Store,
    file: SweepFile,
    placement: Placement,
    shard: Shard,
    max_total_cost: float | None = None,
    *,
    dry_run: bool = False,
    extend: bool = False,
) -> Scheduler:
    """Plan one shard of a sweep. Runs that the store holds fill their cells.

    With `extend`, a missing cell continues a run that differs from it only by fewer steps.
    An entry that cannot run is an error, unless this is only a dry run.
    """
    if not dry_run:
        store.require_writable()
    if max_total_cost is not None and not 0 < max_total_cost < math.inf:
        raise InputError(f"--max-total-cost takes dollars above 0, not {max_total_cost}.")
    secret = cache(partial(sweep_secret, store, file, shard, dry_run=dry_run))
    cells, limit = cells_of(file, secret), max_total_cost or file.spec.max_total_cost
    own_limit = shard.part_of(limit, cells) if limit else None
    scheduler = Scheduler(store, shard.of(cells), placement, limit_usd=own_limit, plan=cells)
    if extend:
        scheduler.state.to_extend = shorter_runs(scheduler.state, cells)
        _refuse_half_rescored(store, scheduler.state.to_extend.values())
    if not dry_run and (refusals := scheduler.refusals()):
        raise InputError("\n  ".join(refusals))
    if not dry_run and isinstance(placement, Local):  # a cluster may reach what we cannot
        _check_servers(cell.entry for cell in scheduler.unfinished)
    return scheduler


def plan_resume(
    store: Store, run_id: str, task: StrPath | None = None, agent: str | None = None, **changes: Any
) -> Job:
    """Plan the rest of a run. `task` and `agent` say where those are now, if they have moved."""
    store.require_writable()
    logged = LoggedRun.read(store, run_id)
    refuse_extended(store, run_id)
    if logged.inheritance.rescoring:
        return Job(store, logged.task(task).folder, logged.options_with(changes), None, run_id)
    found = agent_of(logged, agent, changes)
    options = continued_options(logged, found, **changes)
    check_entry(found, options)
    return Job(
        store, logged.task(task).folder, options, found.identity, resume=run_id, loaded=found
    )


def _refuse_half_rescored(store: Store, runs: Iterable[RunProgress]) -> None:
    """Raise InputError for a run whose further steps are paid for, but not yet scored again."""
    for run in runs:
        if run.ending != "finished" and run.started["rescored_from"]:
            has_all_steps = run.ending == "failed"  # as its source had
            if not has_all_steps and LoggedRun.read(store, run.run_id).inheritance.rescoring:
                raise InputError(
                    f"Run {run.run_id} is only partly rescored, so extending it would pay for its "
                    f"other steps again. Finish it with `fmlbench resume {run.run_id}` first."
                )


def _check_servers(entries: Iterable[Entry]) -> None:
    """Raise InputError if a model's server says, at no cost, that calls to it would fail."""
    for endpoint in dict.fromkeys(entry.endpoint for entry in entries):
        if endpoint:
            check_server(endpoint)
