"""Running a logged step again, to see whether its scores repeat."""

import math
from statistics import fmean, stdev
from typing import NamedTuple

from scipy.stats import t as student

from fmlbench.evaluation.scoring import Outcome
from fmlbench.events import Split
from fmlbench.places import StrPath
from fmlbench.recheck.logged_step import StoredRun
from fmlbench.store.layout import Store
from fmlbench.terminal import progress

_TIMED_REPEATS = 5
_FALSE_ALARMS = 0.01


class Comparison(NamedTuple):
    """One split's logged score, beside those of the new runs."""

    split: Split
    logged: float | None
    now: list[float | None]

    @property
    def noise(self) -> tuple[float, float] | None:
        """The 99% prediction interval of a further run, if several runs gave scores."""
        scores = [score for score in self.now if score is not None]
        if (n := len(scores)) < 2:
            return None
        reach = float(student.isf(_FALSE_ALARMS / 2, n - 1)) * stdev(scores) * math.sqrt(1 + 1 / n)
        return fmean(scores) - reach, fmean(scores) + reach

    def agrees(self, tolerance: float) -> bool:
        if self.logged is None:
            return True
        if self.noise:
            return self.noise[0] - tolerance <= self.logged <= self.noise[1] + tolerance
        scores = (score for score in self.now if score is not None)
        return any(math.isclose(self.logged, score, abs_tol=tolerance) for score in scores)


class Rerun(NamedTuple):
    step: int
    logged_val: float | None
    logged_test: float | None
    outcomes: list[Outcome]

    @property
    def comparisons(self) -> list[Comparison]:
        return [
            Comparison("val", self.logged_val, [each.val.score for each in self.outcomes]),
            Comparison("test", self.logged_test, [each.test.score for each in self.outcomes]),
        ]


def rerun_selected(
    store: Store, run_id: str, moved_task: StrPath | None, sandbox: str, tolerance: float
) -> Rerun:
    """Run the selected step again on the run's own seed, or the baseline where there is none.

    Code with a budget of CPU time may train by the clock. Where its scores differ, it runs several
    times, so that they can be held to its noise.
    """
    run = StoredRun.read(store, run_id)
    step = run.prepare(run.selected_step or 0, moved_task, sandbox)
    with progress(f"Running step {step.number} again"):
        outcomes = [step.evaluate()]
    rerun = Rerun(step.number, run.val_scores[step.number], run.test_scores[step.number], outcomes)
    agrees = all(each.agrees(tolerance) for each in rerun.comparisons)
    if step.task.spec.has_cpu_budget and not agrees:
        with progress(f"It may train by the clock. Measuring its noise in {_TIMED_REPEATS} runs"):
            outcomes += [step.evaluate() for _ in range(_TIMED_REPEATS - 1)]
    return rerun
