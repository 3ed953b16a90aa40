"""What the rest of a sweep will cost, going by the calls that the store has logged."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from fmlbench.scheduler.grid import Cell
from fmlbench.scheduler.state import SweepState
from fmlbench.store.rows import Row

# The fields that earlier runs must share with a cell to stand for it. The first match is taken.
_LIKENESSES = (
    ("model", "agent", "task", "profile", "params"),
    ("model", "agent", "task"),
    ("model", "agent"),
    ("model", "task"),
    ("model",),
)
_Likeness = tuple[tuple[str, object], ...]


class CostEstimate:
    """Prices a step at the mean of the most similar earlier runs with the same model."""

    def __init__(self, state: SweepState) -> None:
        self._state = state
        self._dollars: dict[_Likeness, float] = defaultdict(float)
        self._steps: Counter[_Likeness] = Counter()
        for run in state.runs.values():
            # A run that logged no cost may have paid all the same, as Weco does.
            if run.cost_usd and run.steps and not run.unpriced_calls:
                for likeness in _likenesses(run.started):
                    self._dollars[likeness] += run.cost_usd
                    self._steps[likeness] += run.steps

    def dollars_left(self, cell: Cell) -> float | None:
        """Estimate what the rest of a cell's run will cost; None if no earlier run tells."""
        steps, limit = self._state.steps_left(cell), cell.entry.options.max_cost_usd
        if not steps or not cell.entry.may_pay:
            return 0.0
        like = next((each for each in _likenesses(cell.fields) if each in self._steps), None)
        if like is None:
            return None
        dollars = steps * self._dollars[like] / self._steps[like]
        return min(dollars, max(0.0, limit - self._state.spent([cell]))) if limit else dollars

    def total(self, cells: Iterable[Cell]) -> float | None:
        """Add up the estimates for these cells; None if any is unknown."""
        each = [self.dollars_left(cell) for cell in cells]
        known = [dollars for dollars in each if dollars is not None]
        return sum(known) if len(known) == len(each) else None


def _likenesses(described: Row) -> Iterable[_Likeness]:
    for names in _LIKENESSES:
        if described["model"] or "agent" in names:  # two agents with no model share nothing
            yield tuple((name, described[name]) for name in names)
