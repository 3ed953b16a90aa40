"""Logs the runs that a sweep sets out to make, so that the tables can name the missing ones."""

from filelock import FileLock

from fmlbench.scheduler.grid import Cell
from fmlbench.scheduler.state import SweepState
from fmlbench.store.layout import Store
from fmlbench.store.plans import holds_plan, write_plan
from fmlbench.store.rows import Row


def log_plan(store: Store, state: SweepState, grid: list[Cell]) -> None:
    """Log the whole grid, unless it is already the latest plan of its study."""
    if not grid:
        return
    store.migrate()
    # Shards start together. Where the lock does not reach between them, they log equal plans.
    with FileLock(store.runs / ".plan.lock"):
        state.refresh()
        latest = state.latest_plan(grid[0].entry.options.study)
        if not (latest and holds_plan(store, latest, map(_as_logged, grid))):
            write_plan(store, map(_as_logged, grid))


def _as_logged(cell: Cell) -> Row:
    """Return the cell's fields as the log of its run will hold them."""
    return cell.fields | {"round": cell.round}
