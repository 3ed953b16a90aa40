"""Ranking steps and following their parents. A step works if the agent is shown its score."""

from collections.abc import Iterable, Sequence

from fmlbench import ranking
from fmlbench.lab.lab import Lab
from fmlbench.lab.types import Step


def works(step: Step) -> bool:
    return step.score is not None


def merit(lab: Lab, step: Step) -> float:
    """The score, turned so that higher is better."""
    return ranking.merit(step.score, lab.task.goal)


def ranked(lab: Lab, steps: Iterable[Step]) -> list[Step]:
    """Those that work, best first, and the earliest on a tie."""
    goal = lab.task.goal
    return sorted(filter(works, steps), key=lambda s: ranking.step_order(s.number, s.score, goal))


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
