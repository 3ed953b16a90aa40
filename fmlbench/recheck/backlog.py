"""Confirms the stored runs that lack a confirmation, as a run does itself when it ends."""

from collections.abc import Collection

from fmlbench.errors import FmlbenchError, InputError
from fmlbench.execution.interrupts import termination_as_interrupt
from fmlbench.places import StrPath
from fmlbench.recheck.confirmations import Scores, logged_scores, on_fresh_seeds
from fmlbench.recheck.logged_step import StoredRun
from fmlbench.store.layout import Store
from fmlbench.store.notes import own_log
from fmlbench.store.selection import selections
from fmlbench.store.sql import records
from fmlbench.store.views import open_views
from fmlbench.task.loading import find_task
from fmlbench.terminal import first_few, note, report_error, warn

_ENDED = """
SELECT run_id, task, origin FROM runs
WHERE has_result(status, stop_reason) AND NOT excluded
ORDER BY task, seed, started_at, run_id
"""


def confirm_all(
    store: Store, only: Collection[str] | None, seeds: int, moved_task: StrPath | None, sandbox: str
) -> dict[str, str | None]:
    """Confirm each run that has ended, is not excluded, and lacks a confirmation.

    Args:
        store: The store with the runs.
        only: The ids of the runs to consider, or None for all.
        seeds: How many fresh seeds. A run that was begun with another number keeps that one.
        moved_task: The folder of a task that has moved. It serves the runs of that task.
        sandbox: What confines the code.

    Returns:
        For each run that was tried, why it could not be confirmed, or None if it was. A run that
        cannot be confirmed does not stop the others.
    """
    moved_name = None if moved_task is None else find_task(moved_task).spec.name
    with open_views(store, only) as db:
        ended, chosen, logged = records(db, _ENDED), selections(db), logged_scores(db)
    if imported := [run.run_id for run in ended if run.origin != "native"]:
        warn(f"runs that fmlbench did not make cannot be confirmed: {first_few(imported)}.")
    if moved_name and all(run.task != moved_name for run in ended):
        raise InputError(f"--task-dir holds the task {moved_name}, which none of these runs has.")
    problems: dict[str, str | None] = {}
    for run in ended:
        known = logged.get((run.run_id, chosen[run.run_id].selected or 0), Scores())
        if known.complete or run.origin != "native":
            continue
        folder = moved_task if run.task == moved_name else None
        try:
            _confirm(StoredRun.read(store, run.run_id), known, seeds, folder, sandbox)
            problems[run.run_id] = None
        except FmlbenchError as error:
            report_error(f"Run {run.run_id} cannot be confirmed. {error}")
            problems[run.run_id] = str(error)
    return problems


def _confirm(
    run: StoredRun, known: Scores, seeds: int, moved_task: StrPath | None, sandbox: str
) -> None:
    count = known.planned or run.logged.started.confirm_seeds or seeds
    step = None
    if number := run.selected_step:
        step = run.prepare(number, moved_task, sandbox, option="--task-dir")
        note(f"Confirming step {number} of run {run.logged.run_id} on {count} fresh seed(s) ...")
    # A log for each run, so that an export of some runs carries nothing about the others.
    with termination_as_interrupt(), own_log(run.store) as journal:
        list(on_fresh_seeds(run, step, count, known, journal))
