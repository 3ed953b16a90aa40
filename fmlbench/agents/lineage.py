"""Ranks steps and follows their parents."""

from collections.abc import Iterable, Sequence

from fmlbench import ranking
from fmlbench.lab.lab import Lab
from fmlbench.lab.types import Step


def works(step: Step) -> bool:
    """Tell whether the agent is shown a score for this step."""
    return step.score is not None


def merit(lab: Lab, step: Step) -> float:
    """Return the step's score, turned so that higher is better. No score is worse than any."""
    return ranking.merit(step.score, lab.task.goal)


def ranked(lab: Lab, steps: Iterable[Step]) -> list[Step]:
    """Sort the steps that have a score from best to worst.

    Of two steps with the same score, the earlier comes first.

    Args:
        lab: The run's Lab. Its task says whether higher or lower is better.
        steps: The steps to sort. The baseline counts only if it is among them.

    Returns:
        A new list without the steps that have no score, so it may be empty.

    Example:
        Keep the three best steps, the baseline included:

        ```python
        beam = ranked(lab, [lab.baseline, *lab.steps])[:3]
        ```
    """
    goal = lab.task.goal
    return sorted(filter(works, steps), key=lambda s: ranking.step_order(s.number, s.score, goal))


def failures(step: Step | None) -> list[Step]:
    """Return the unbroken line of failed steps that ends in this one, the earliest first."""
    line: list[Step] = []
    while step and step.number and not works(step):
        line.insert(0, step)
        step = step.parent
    return line


def leaves(steps: Sequence[Step]) -> list[Step]:
    """Return the steps that are no parent of any of the others."""
    parents = {step.parent for step in steps}
    return [step for step in steps if step not in parents]


def debuggable(steps: Sequence[Step], max_debug_depth: int) -> list[Step]:
    """Return the failed leaves that come of at most `max_debug_depth` repairs in a row."""
    return [step for step in leaves(steps) if 0 < len(failures(step)) <= max_debug_depth + 1]
