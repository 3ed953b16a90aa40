"""Running a logged step again, to see whether its scores repeat."""

from contextlib import closing
from typing import NamedTuple

from fmlbench.diffs import with_edits
from fmlbench.errors import FmlbenchError
from fmlbench.evaluation.stages import EvalConfig, Evaluator, Outcome
from fmlbench.events import StepEnded
from fmlbench.execution.sandbox import choose_sandbox
from fmlbench.lab.edits import Scope
from fmlbench.lab.replay import Replay
from fmlbench.lab.resume import LoggedRun
from fmlbench.places import StrPath
from fmlbench.store.layout import Store
from fmlbench.store.logs import stored_rows
from fmlbench.task.prepared import prepare_task
from fmlbench.terminal import progress


class Rerun(NamedTuple):
    logged: StepEnded
    again: Outcome


def rerun_best(store: Store, run_id: str, given_task: StrPath | None, sandbox: str) -> Rerun:
    """The best valid step on validation, or the baseline where there is none."""
    run = LoggedRun.read(store, run_id)
    task = prepare_task(run.task(given_task), run.started.profile or "")
    run.check_same(task)
    replay = Replay(stored_rows(store, run_id))
    sign = 1 if run.started.goal == "max" else -1
    scored = [
        (number > 0, sign * step.ended.val_score, -number, step.ended)
        for number, step in replay.steps.items()
        if step.ended and step.ended.val_score is not None
    ]
    best = max(scored, key=lambda entry: entry[:3])[3]
    if (late := replay.steps[best.step or 0].late_test_score) is not None:
        best = best.model_copy(update={"test_score": late})

    edits: dict[str, str | None] = {}
    number = best.step
    while number:
        edits = replay.steps[number].edits | edits
        number = min(replay.steps[number].started.parent_step or 0, number - 1)
    files = with_edits(task.editable_files, edits)
    # The log may be a stranger's.
    scope = Scope(task.spec, task.snapshot, task.editable_files)
    for path, why in scope.refusals(files, task.editable_files).items():
        raise FmlbenchError(f"Step {best.step} of run {run_id} edits {path!r}, which {why}.")

    conditions = EvalConfig(run.started.seed or 0, choose_sandbox(sandbox), store.folder)
    with (
        progress(f"Running step {best.step} again"),
        closing(Evaluator(task, conditions)) as worker,
    ):
        return Rerun(best, worker.evaluate(best.step or 0, files, lambda _: None))
