"""A stored run's scores on fresh seeds: those that are logged, and those still to be measured."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from fmlbench.evaluation.fresh_seeds import describe, fresh_seeds, no_valid_step, score_on_seed
from fmlbench.events import StepConfirmed
from fmlbench.recheck.logged_step import RunnableStep, StoredRun
from fmlbench.store.journal import Journal
from fmlbench.store.sql import Connection, records
from fmlbench.terminal import note

# In the order in which the query `confirmed` counts them.
_LOGGED = """
SELECT
    run_id AS about_run, step, seeds AS confirm_seeds, seed, draw, status, reason, val_score,
    test_score, baseline_val AS baseline_val_score, baseline_test AS baseline_test_score, seconds
FROM confirmations
ORDER BY log_id <> run_id, ts, log_id, seed
"""


@dataclass
class Scores:
    """What the store has of one step on fresh seeds."""

    planned: int | None = None  # the number of seeds of the confirmation that counts
    by_seed: dict[int, StepConfirmed] = field(default_factory=dict)

    @property
    def complete(self) -> bool:
        return self.planned is not None and len(self.by_seed) >= self.planned


def logged_scores(db: Connection) -> dict[tuple[str, int], Scores]:
    """Return the scores on fresh seeds, by run and step."""
    found: dict[tuple[str, int], Scores] = {}
    for row in records(db, _LOGGED):
        scores = found.setdefault((row.about_run, row.step), Scores(row.confirm_seeds))
        scores.by_seed.setdefault(row.seed, StepConfirmed(**vars(row)))
    return found


def on_fresh_seeds(
    run: StoredRun, step: RunnableStep | None, count: int, known: Scores, journal: Journal
) -> Iterator[StepConfirmed]:
    """Yield the step's scores on the run's first `count` fresh seeds, and log those that are new.

    `step` is None for a run with no valid step.
    """
    started, run_id, planned = run.logged.started, run.logged.run_id, known.planned or count
    seeds = fresh_seeds(started.task_version or "", started.profile or "", started.seed or 0, count)
    for number, seed in enumerate(seeds, start=1):
        if not (scored := known.by_seed.get(seed)):
            of = planned if number <= planned else count  # further seeds do not change the tables
            if step is None:
                scored = no_valid_step(seed, of)
            else:
                scored = score_on_seed(
                    step.task, step.config, run.logged.draw, step.number, step.files, seed, of
                )
                note(f"  {run_id}  seed {number}/{count}  {describe(scored)}")
            journal.append(scored.model_copy(update={"about_run": run_id}))
        yield scored
