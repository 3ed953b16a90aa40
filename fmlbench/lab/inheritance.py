"""How the agent of an extended, forked or rescored run meets the steps that the run inherited."""

from pydantic import BaseModel


class Inheritance(BaseModel, frozen=True):
    """It is part of `RunStarted.settings`. An ordinary run has the defaults."""

    # The agent finds this many steps in `lab.steps` when it starts, and proposes the rest again.
    given: int = 0
    # Pairs of a step and a budget, in order: the steps up to that one were taken under that budget.
    budgets: tuple[tuple[int, int], ...] = ()
    rescoring: bool = False  # no agent runs: the steps are those of `RunStarted.rescored_from`

    @property
    def last_replayed(self) -> int | None:
        return self.budgets[-1][0] if self.budgets else None

    def budget_after(self, taken: int) -> int | None:
        """Return the budget that the next step had, if it is inherited."""
        return next((budget for last, budget in self.budgets if taken < last), None)

    def replayed(self, last: int, budget: int) -> "Inheritance":
        """Return what a run inherits that replays this one, which had `budget`, to step `last`."""
        earlier = tuple((min(step, last), steps) for step, steps in self.budgets)
        given = last if self.rescoring else min(self.given, last)
        return Inheritance(given=given, budgets=(*earlier, (last, budget)))
