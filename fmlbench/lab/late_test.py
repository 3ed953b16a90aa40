"""The test score that a run puts off until its search has ended."""

from collections.abc import Iterable

from fmlbench.evaluation.workers import Workers
from fmlbench.events import Goal, Scored, Split, StepTested
from fmlbench.lab.types import Step
from fmlbench.store.journal import Journal
from fmlbench.task.spec import TaskSpec
from fmlbench.terminal import note, warn


def tests_late(spec: TaskSpec, feedback: Split) -> bool:
    every_step = feedback == "test" or (spec.result and spec.result.test_every_step)
    return spec.has_test_stages and not every_step


def test_selected_step(
    steps: Iterable[Step], goal: Goal, workers: Workers, journal: Journal
) -> None:
    """Its other stages run again first, since the test stages may read what those leave."""
    sign = 1 if goal == "max" else -1
    valid = [step for step in steps if step.score is not None]
    if not valid:
        return
    selected = max(valid, key=lambda step: (sign * (step.score or 0), -step.number))
    number = selected.number
    if any((row["type"], row.get("step")) == (StepTested.type, number) for row in journal.rows()):
        return
    note(f"Running step {number} of run {journal.run_id} again, with its test stages ...")
    (outcome,) = workers.map(
        lambda worker, files: worker.evaluate(number, files, journal.append, with_test=True),
        [selected.files],
    )
    test = outcome.test
    if test.score is None:
        warn(f"step {number} of run {journal.run_id} got no test score: {test.reason}.")
    journal.append(
        *(Scored(step=number, split="test", metric=m, value=v) for m, v in test.metrics.items()),
        StepTested(step=number, test_score=test.score, reason=test.reason),
    )
