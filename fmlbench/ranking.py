"""Which score is better, and which step of a run.

`migrations/` states the same rules in SQL, under the same names. Two words are kept apart:

- The *best* step has the best score, the baseline's included. It is what an agent builds on.
- The *selected* step is the best of those that the agent took, even if the baseline beats it. It is
  the run's result, so a search that only does harm is not credited with the baseline.
"""

import math
from collections.abc import Mapping

Scores = Mapping[int, float | None]  # by step; 0 is the baseline


def goal_sign(goal: str) -> int:
    """Return 1 where more is better, and -1 where less is."""
    return 1 if goal == "max" else -1


def better_word(goal: str) -> str:
    """Return the word for "... is better"."""
    return "higher" if goal_sign(goal) > 0 else "lower"


def merit(score: float | None, goal: str) -> float:
    """Turn a score so that higher is better. No score is worse than any."""
    return -math.inf if score is None else goal_sign(goal) * score


def step_order(step: int, score: float | None, goal: str) -> tuple[float, int]:
    """Return the key that sorts steps from best to worst, and the earliest first on a tie."""
    return -merit(score, goal), step


def best_step(scores: Scores, goal: str) -> int | None:
    """Return the step with the best score, the baseline included; None if none has a score."""
    scored = (step for step, score in scores.items() if score is not None)
    return min(scored, key=lambda step: step_order(step, scores[step], goal), default=None)


def selected_step(scores: Scores, goal: str) -> int | None:
    """Return the best step after the baseline; None if none of those has a score."""
    return best_step({step: score for step, score in scores.items() if step}, goal)
