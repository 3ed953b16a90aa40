"""AIRA: Monte Carlo tree search, which repairs a failed child at once."""

import math
from collections import defaultdict
from statistics import fmean
from typing import Any

from fmlbench.agents.lineage import failures, merit, ranked, works
from fmlbench.agents.proposer import PROMPT_DEFAULTS, Proposer
from fmlbench.agents.shared.settings import check_strategy
from fmlbench.lab.lab import Lab
from fmlbench.lab.options import RunOptions
from fmlbench.lab.types import Step

REVISION = 2
DEFAULTS: dict[str, Any] = {
    "uct_c": 1.41,
    "num_children": 2,
    "max_debug_depth": 3,
    **PROMPT_DEFAULTS,
}
MEMORY = 10  # the best steps that a child is told of, beside its elder siblings


def check(options: RunOptions) -> None:
    check_strategy(options, counts=["num_children"])


def search(lab: Lab) -> None:
    params = DEFAULTS | lab.params
    proposer, tree = Proposer(lab, review=True), Tree(lab, params["uct_c"])
    for inherited in lab.steps:
        tree.add(inherited)
    while lab.steps_left:
        leaf = tree.descend()
        best, taken = ranked(lab, lab.steps)[:MEMORY], len(lab.steps)
        for _ in range(params["num_children"]):
            if not lab.steps_left:
                return
            action = "draft" if leaf is lab.baseline else "improve"
            memory = [s for s in lab.steps if s in best or (s.number > taken and works(s))]
            step = proposer.step(action, leaf, memory=memory)
            tree.add(step)
            for _ in range(params["max_debug_depth"]):
                if works(step) or not lab.steps_left:
                    break
                step = proposer.step("debug", step, attempts=failures(step))
                tree.add(step)


class Tree:
    """The search tree, with the merits that each step and its descendants have reached."""

    def __init__(self, lab: Lab, uct_c: float) -> None:
        self._lab = lab
        self._uct_c = uct_c
        self._children: dict[Step | None, list[Step]] = defaultdict(list)
        self._visits: dict[Step | None, list[float]] = defaultdict(list)  # the merits backed up

    def add(self, step: Step) -> None:
        """Add a step, and back its merit up to the baseline if it works."""
        self._children[step.parent].append(step)
        node = step if works(step) else None
        while node:
            self._visits[node].append(merit(self._lab, step))
            node = node.parent

    def descend(self) -> Step:
        """Follow the highest UCT value from the baseline to a leaf."""
        node = self._lab.baseline
        while self._children[node]:
            node = max(self._children[node], key=self._uct)
        return node

    def _uct(self, node: Step) -> float:
        own, seen = self._visits[node], self._visits[self._lab.baseline]
        if not own:  # nothing below it has worked
            return -math.inf
        low, high = min(seen), max(seen)
        value = (fmean(own) - low) / (high - low) if high > low else 0.5
        return value + self._uct_c * math.sqrt(math.log(len(self._visits[node.parent])) / len(own))
