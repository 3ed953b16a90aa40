"""The commands `run`, `sweep` and `query`, as functions."""

import os
from collections.abc import Collection, Mapping
from contextlib import closing
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from fmlbench.errors import FmlbenchError, InputError, unknown_name
from fmlbench.places import StrPath
from fmlbench.platforms import require_linux
from fmlbench.store.layout import Store

if TYPE_CHECKING:
    import pyarrow as pa

    from fmlbench.scheduler.scheduler import Scheduler


def run(
    task: StrPath,
    agent: StrPath,
    *,
    rounds: int = 1,
    jobs: int = 1,
    name: str | None = None,
    params: Mapping[str, Any] | None = None,
    store: StrPath | None = None,
    **options: Any,
) -> list[str]:
    """Run an agent on a task, as `fmlbench run` does.

    A single round runs in this process, if it is called from the main thread. Otherwise each round
    has a process of its own.

    Args:
        task: A built-in task's name, or a task's folder.
        agent: A built-in agent's name, `file.py:function` or `package.module:function`.
        rounds: The number of independent runs. Round r, from 0, uses `seed` + r.
        jobs: How many of them run at once.
        name: The agent's name in the tables.
        params: The agent's parameters, as `--set` gives them.
        store: The store's folder. By default $FMLBENCH_STORE, or ./fmlbench-store.
        **options: The other options of `open_lab`, such as `steps`, `seed`, `draw` and `model`.

    Returns:
        The id of each round's run.

    Raises:
        InputError: If an argument is wrong.
        FmlbenchError: If a run did not finish. The other rounds have run by then.

    Example:
        ```python
        run_ids = fmlbench.run("fairness", "random-search", steps=5, rounds=2)
        ```
    """
    require_linux("fmlbench.run")
    from fmlbench.cli.display.live import RunDisplay
    from fmlbench.scheduler.planning import plan_run

    if callable(agent):
        raise InputError(
            "Name the agent as file.py:function, so that its code can be logged and loaded again. "
            "To call a function directly, use fmlbench.open_lab."
        )
    options |= {"rounds": rounds, "jobs": jobs, "name": name, "params": params}
    scheduler = plan_run(Store.open(store), task, os.fspath(agent), **options)
    with closing(RunDisplay(several=rounds > 1, store=scheduler.store)) as display:
        scheduler.run(display)
    return _finished_runs(scheduler)


def sweep(
    file: StrPath,
    *,
    jobs: int | None = None,
    gpus: str | float | None = None,
    ray: str | None = None,
    shard: str = "1/1",
    max_total_cost: float | None = None,
    extend: bool = False,
    store: StrPath | None = None,
) -> list[str]:
    """Run what a store lacks of a grid, as `fmlbench sweep` does.

    Args:
        file: A sweep file, or the name of a study that ships with fmlbench.
        jobs: How many runs go at once. By default one for each GPU, or the file's `jobs`.
        gpus: "all" or a list such as "0,1". With `ray`, how many each run gets.
        ray: The address of a Ray cluster, or "auto".
        shard: "I/N", to run only the I-th of N parts.
        max_total_cost: The most dollars for all the runs together, earlier ones included.
        extend: Whether to extend the runs of a sweep whose `steps` grew, rather than start afresh.
        store: The store's folder. By default $FMLBENCH_STORE, or ./fmlbench-store.

    Returns:
        The id of the run in each cell of the grid, those that were done before included.

    Raises:
        InputError: If the file or an argument is wrong.
        FmlbenchError: If a run is still unfinished. Calling again goes on with the rest.

    Example:
        ```python
        run_ids = fmlbench.sweep("study.toml", jobs=4)
        ```
    """
    require_linux("fmlbench.sweep")
    from fmlbench.cli.display.sweep_live import LiveTable
    from fmlbench.cli.display.sweep_plan import introduce
    from fmlbench.scheduler.placement import choose_placement
    from fmlbench.scheduler.planning import plan_sweep
    from fmlbench.scheduler.shards import Shard
    from fmlbench.scheduler.sweep_file import find_sweep

    found, part = find_sweep(os.fspath(file)), Shard.parse(shard)
    placement = choose_placement(found, jobs, None if gpus is None else str(gpus), ray)
    scheduler = plan_sweep(Store.open(store), found, placement, part, max_total_cost, extend=extend)
    introduce(found, part, placement, scheduler)
    with closing(LiveTable(scheduler, placement)) as table:
        scheduler.run(table)
    return _finished_runs(scheduler)


def query(
    name: StrPath | None = None,
    store: StrPath | None = None,
    *,
    embedder: str | None = None,
    against: str | None = None,
    judge: str | None = None,
    base_url: str | None = None,
    at_step: int | None = None,
    at_cost: float | None = None,
    at_tokens: int | None = None,
    at_time: str | float | None = None,
    **filters: str | int | Collection[str | int] | None,
) -> "pa.Table":
    """Run a named query or a `.sql` file, as `fmlbench query` does.

    Args:
        name: A name that `fmlbench query` lists, or a file of your own. None gives that list.
        store: The folder of a store or an export. By default $FMLBENCH_STORE, or ./fmlbench-store.
        embedder: The models to embed code with, separated by commas. The first that loads is used.
        against: For `compare`, test only the pairs that include this agent.
        judge: For `contribution`, the model that labels each step.
        base_url: The judge's server.
        at_step: Show every run as it stood after this many steps.
        at_cost: The same for the dollars that it had spent.
        at_tokens: The same for the tokens that it had used.
        at_time: The same for its time, in seconds or as in "1h30m".
        **filters: `task`, `agent`, `model`, `run`, `study`, `profile`, `entry`, `task_version`
            and `draw`, each with one value or a list. They narrow the runs before anything is
            aggregated.

    Returns:
        The result, as a `pyarrow.Table`.

    Example:
        ```python
        rows = fmlbench.query("leaderboard", task="fairness").to_pylist()
        ```
    """
    from fmlbench.analysis.querying import QueryRequest
    from fmlbench.analysis.sql.at_budget import AtBudget
    from fmlbench.analysis.sql.catalog import LISTING, find_query, listed_queries
    from fmlbench.analysis.sql.run_filter import RunFilter

    if name is None:
        import pyarrow as pa

        return pa.table(list(map(list, zip(*listed_queries(), strict=True))), LISTING)
    known = [field.name for field in fields(RunFilter)]
    for unknown in filters.keys() - known:
        raise unknown_name("filter", unknown, known)
    runs = RunFilter(**{name: _as_texts(given) for name, given in filters.items()})
    at = AtBudget.checked(at_step, at_cost, at_tokens, at_time)
    request = QueryRequest(
        find_query(os.fspath(name)), runs, embedder, against, judge, base_url, at
    )
    with request.answer(Store.open(store)) as result:
        return result.to_arrow_table()


def _as_texts(given: str | int | Collection[str | int] | None) -> list[str]:
    values = [given] if isinstance(given, str | int) else given or ()
    return [str(value) for value in values]


def _finished_runs(scheduler: "Scheduler") -> list[str]:
    """Return the ids of a grid's runs, or raise whatever kept one from finishing."""
    if scheduler.interrupted:
        raise KeyboardInterrupt
    if not (unfinished := scheduler.unfinished):
        return scheduler.run_ids
    cell = next(iter(scheduler.errors), unfinished[0])
    error = scheduler.errors.get(cell) or cell.on.problem
    kind = InputError if isinstance(error, InputError) else FmlbenchError
    raise kind(
        f"{len(unfinished)} of {len(scheduler.cells)} runs did not finish. {cell.label}: "
        f"{error or 'stopped at the spending limit. Raise max_total_cost to go on.'}"
    )
