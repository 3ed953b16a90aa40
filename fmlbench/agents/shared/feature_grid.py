"""Maps programs as OpenEvolve does: by their length, and by how unlike the others they are."""

from functools import cache
from statistics import fmean

from fmlbench.agents.shared.islands import farthest_first
from fmlbench.diffs import BoundedMatcher
from fmlbench.lab.types import Step

Cell = tuple[int, int]
REFERENCES = 10


class FeatureGrid:
    """A square grid with `bins` cells a side."""

    def __init__(self, bins: int) -> None:
        self._bins = bins
        self._features: dict[Step, tuple[float, float]] = {}
        self._distance = cache(_distance)

    def add(self, step: Step) -> None:
        """Measure a step against up to ten earlier ones that are far apart."""
        references = farthest_first(list(self._features), REFERENCES, self._distance)
        unlike = fmean([self._distance(step, each) for each in references] or [0])
        self._features[step] = sum(map(len, step.files.values())), unlike

    def cell(self, step: Step) -> Cell:
        """Return a step's cell. Each feature is scaled between the least and most seen so far."""
        length, unlike = self._features[step]
        lengths, unlikes = zip(*self._features.values(), strict=True)
        return self._bin(length, lengths), self._bin(unlike, unlikes)

    def _bin(self, value: float, seen: tuple[float, ...]) -> int:
        low, high = min(seen), max(seen)
        share = (value - low) / (high - low) if high > low else 0.5
        return min(self._bins - 1, int(share * self._bins))


def _distance(one: Step, other: Step) -> float:
    """Return one less difflib's ratio, over lines; over characters it takes seconds a pair."""
    same = total = 0
    for path in one.files.keys() | other.files.keys():
        a, b = one.files.get(path, "").splitlines(), other.files.get(path, "").splitlines()
        blocks = [(0, 0, len(a))] if a == b else BoundedMatcher(a, b).get_matching_blocks()
        same += 2 * sum(size for _, _, size in blocks)
        total += len(a) + len(b)
    return 1 - same / total if total else 0
