"""Checks a task's ladder of known edits, and says how much room it leaves."""

import math
from collections.abc import Iterator, Mapping

from fmlbench.authoring.findings import CheckResult, scores_text
from fmlbench.evaluation.scoring import Outcome
from fmlbench.ranking import goal_sign
from fmlbench.task.prepared import PreparedTask

_SAME = 1e-3  # `best_known` has four significant digits


def check_ladder(
    task: PreparedTask, baseline: Outcome, rungs: Mapping[str, Outcome]
) -> Iterator[CheckResult]:
    """Judge the outcomes of the rungs, which come by name in the ladder's order."""
    sign, start = goal_sign(task.spec.metric.goal), _score(baseline)
    assert start is not None
    best = start
    for name, outcome in rungs.items():
        text, score = f"{name}: {scores_text(outcome)}", _score(outcome)
        if score is None or sign * (score - start) <= 0:
            yield CheckResult("problem", "ladder", f"{text}; it does not beat the baseline")
        elif sign * (score - best) < 0:
            yield CheckResult("note", "ladder", f"{text}; an earlier rung does better")
        else:
            best = score
            yield CheckResult("ok", "ladder", text)
    declared = task.spec.profiles[task.profile].best_known
    repeats = not task.draw and not task.spec.has_cpu_budget
    differs = declared is None or (repeats and not math.isclose(best, declared, rel_tol=_SAME))
    if best != start and differs:
        key = f"profile.{task.profile}.best_known"
        said = "is not set" if declared is None else f"is {declared:g}"
        yield CheckResult("note", "ladder", f"the best rung scores {best:.4g}, and {key} {said}")
    if declared is not None:
        yield _room(task, start, declared)


def _score(outcome: Outcome) -> float | None:
    """Return the test score, or for a task that has none, the validation score."""
    has_none = outcome.test.status == "no_result"
    return outcome.val.score if has_none else outcome.test.score


def _room(task: PreparedTask, baseline: float, best_known: float) -> CheckResult:
    text = f"the baseline scores {baseline:.4g}, and the best known edit {best_known:g}"
    bound = task.spec.metric.best
    if bound is not None and bound != baseline:
        left = (bound - best_known) / (bound - baseline)
        text += f", which leaves {left:.0%} of the way to {bound:g}"
    return CheckResult("ok", "room", text)
