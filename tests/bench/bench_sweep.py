"""What the scheduler costs for each run in its store and each cell in its grid."""

import time

from large_store import large_store

from fmlbench.scheduler.logged_plan import log_plan
from fmlbench.scheduler.scheduler import Scheduler
from fmlbench.scheduler.state import SweepState
from fmlbench.scheduler.sweep_file import find_sweep
from fmlbench.scheduler.sweep_grid import cells_of
from fmlbench.store.layout import Store

from measuring import bench, idle_task, report

RUNS, CELLS = 1000, 100_000
SWEEP = f"task = 'idle'\nagent = 'aide'\nmodels = {list('abcdefghij')}\nrounds = {CELLS // 10}\n"


def timed(work):
    started = time.process_time()
    return work(), time.process_time() - started


with bench() as folder:
    store = Store.open(large_store(RUNS))
    state, seconds = timed(lambda: SweepState(store))
    assert [run.steps for run in state.runs.values()] == [100] * RUNS
    report("Reading 1,000 finished runs of 100 steps", seconds, "CPU s", at_most=20)
    report(
        "Looking again for news among them", timed(state.refresh)[1] * 1000, "CPU ms", at_most=30
    )

    idle_task(folder / "idle")
    (folder / "study.toml").write_text(SWEEP)
    file = find_sweep(str(folder / "study.toml"))
    missing, seconds = timed(lambda: Scheduler(Store.open(), cells_of(file), None).unfinished)
    assert len(missing) == CELLS
    report("Planning a grid of 100,000 runs", seconds, "CPU s", at_most=10)

    for label, limit in (("Logging its plan", 30), ("Finding that plan already logged", 5)):
        _, seconds = timed(lambda: log_plan(Store.open(), SweepState(Store.open()), missing))
        report(label, seconds, "CPU s", at_most=limit)
    assert len(Store.open().files(".parquet")) == 1
