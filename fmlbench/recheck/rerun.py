"""Running a logged step again, to see whether its scores repeat."""

from typing import NamedTuple

from fmlbench.evaluation.scoring import Outcome
from fmlbench.places import StrPath
from fmlbench.recheck.logged_step import StoredRun
from fmlbench.store.layout import Store
from fmlbench.terminal import progress


class Rerun(NamedTuple):
    step: int
    logged_val: float | None
    logged_test: float | None
    outcome: Outcome


def rerun_selected(store: Store, run_id: str, moved_task: StrPath | None, sandbox: str) -> Rerun:
    """Run the selected step again on the run's own seed, or the baseline where there is none."""
    run = StoredRun.read(store, run_id)
    step = run.prepare(run.selected_step or 0, moved_task, sandbox)
    with progress(f"Running step {step.number} again"):
        outcome = step.evaluate()
    return Rerun(step.number, run.val_scores[step.number], run.test_scores[step.number], outcome)
