"""Ranking steps and following their parents. A step works if the agent is shown its score."""

import math
from collections.abc import Iterable, Sequence

from fmlbench.lab.lab import Lab
from fmlbench.lab.types import Step


def works(step: Step) -> bool:
    return step.score is not None


def merit(lab: Lab, step: Step) -> float:
    """The score, turned so that higher is better."""
    if step.score is None:
        return -math.inf
    return step.score if lab.task.goal == "max" else -step.score


def ranked(lab: Lab, steps: Iterable[Step]) -> list[Step]:
    """Those that work, best first, and the earliest on a tie."""
    return sorted(filter(works, steps), key=lambda step: (-merit(lab, step), step.number))


def failures(step: Step | None) -> list[Step]:
    """The unbroken line of failed steps that ends in this one, from the first."""
    line: list[Step] = []
    while step and step.number and not works(step):
        line.insert(0, step)
        step = step.parent
    return line


def leaves(steps: Sequence[Step]) -> list[Step]:
    parents = {step.parent for step in steps}
    return [step for step in steps if step not in parents]


def debuggable(steps: Sequence[Step], max_debug_depth: int) -> list[Step]:
    """The failed leaves that come of at most so many repairs in a row."""
    return [step for step in leaves(steps) if 0 < len(failures(step)) <= max_debug_depth + 1]
