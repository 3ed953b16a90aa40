"""Keeps a population on a ring of islands, for `openevolve` and `fm-agent`."""

from collections.abc import Callable, Sequence

from fmlbench.agents.lineage import ranked
from fmlbench.lab.lab import Lab
from fmlbench.lab.types import Step


class Island:
    """The steps that were bred on one island, and those that were copied to it."""

    def __init__(self, name: str, natives: Sequence[Step]) -> None:
        self.name = name
        self.natives = list(natives)
        self.migrants: list[Step] = []

    @property
    def members(self) -> list[Step]:
        return sorted([*self.natives, *self.migrants], key=lambda step: step.number)


def migrate(lab: Lab, islands: Sequence[Island], rate: float) -> None:
    """Copy each island's best to both its neighbours. A copy never moves on."""
    counts = [max(1, int(rate * len(island.members))) for island in islands]
    for at, island in enumerate(islands):
        for neighbour in (islands[at - 1], islands[(at + 1) % len(islands)]):
            leaving = ranked(lab, island.natives)[: counts[at]]
            neighbour.migrants += [step for step in leaving if step not in neighbour.members]


def farthest_first(
    steps: Sequence[Step], count: int, distance: Callable[[Step, Step], float]
) -> list[Step]:
    """Choose `count` steps: the first, and then each time the one least like all chosen so far."""
    chosen, left = list(steps[:1]), list(steps[1:])
    while left and len(chosen) < count:
        chosen.append(max(left, key=lambda step: min(distance(step, each) for each in chosen)))
        left.remove(chosen[-1])
    return chosen
