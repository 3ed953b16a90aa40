"""Unchanged code on many seeds, in a log of its own."""

from fmlbench.evaluation.baseline import BrokenBaseline, baseline_events
from fmlbench.evaluation.evaluator import EvalConfig
from fmlbench.events import Event, SeedMeasured, StepEnded
from fmlbench.execution.interrupts import termination_as_interrupt
from fmlbench.execution.machine import default_threads
from fmlbench.store.layout import Store
from fmlbench.store.notes import own_log
from fmlbench.store.views import open_views
from fmlbench.task.draws import Draw, Draws
from fmlbench.task.prepared import PreparedTask
from fmlbench.terminal import warn


def logged_seeds(store: Store, task: PreparedTask, about_run: str | None) -> list[SeedMeasured]:
    """Return what the store has measured for this run, or with None for the task's baseline."""
    with open_views(store) as db:
        rows = db.execute(
            "SELECT run_id AS about_run, * EXCLUDE (run_id, log_id, ts) FROM seed_scores "
            "WHERE task_version = ? AND profile = ? AND run_id IS NOT DISTINCT FROM ? ORDER BY ts",
            [str(task.version), task.profile, about_run],
        )
        names = [column[0] for column in rows.description]
        return [SeedMeasured(**dict(zip(names, row, strict=True))) for row in rows.fetchall()]


def _seed_measured(task: PreparedTask, seed: int, draw: Draw, ending: Event) -> SeedMeasured:
    assert isinstance(ending, StepEnded)
    return SeedMeasured(
        task=task.spec.name,
        task_version=str(task.version),
        profile=task.profile,
        seed=seed,
        draw=draw.draw,
        secret_id=draw.secret_id,
        **ending.model_dump(include={"step", "status", "val_score", "test_score", "seconds"}),
    )


def measure_noise(
    store: Store, task: PreparedTask, draws: Draws, seeds: range, sandbox: str
) -> list[SeedMeasured]:
    """Measure the baseline on each seed, with the draw that a run has there, and log the scores.

    They also enter the cache of baselines, so a run with one of these seeds starts at once.
    """
    sandbox_name = task.sandbox(sandbox)
    measured: list[SeedMeasured] = []
    with termination_as_interrupt(), own_log(store) as journal:
        known = logged_seeds(store, task, None)
        for seed in seeds:
            config = EvalConfig(seed, default_threads(), sandbox_name, store.folder)
            draw = draws.of_seed(seed)
            try:
                ending = baseline_events(task.on_draw(draw.draw or 0), config)[-1]
            except BrokenBaseline as broken:
                if not measured or not broken.outcome:
                    raise
                warn(f"seed {seed} gives no score: {broken.outcome.val.reason}.")
                ending = broken.outcome.ended(0, task.editable_files)
            measured.append(_seed_measured(task, seed, draw, ending))
            if measured[-1] not in known:
                journal.append(measured[-1])
    return measured
