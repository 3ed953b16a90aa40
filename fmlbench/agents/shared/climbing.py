"""Climbs a step at a time, as `autoresearch` and each branch of `adaptive-search` do."""

from collections.abc import Sequence

from fmlbench.agents.lineage import merit, works
from fmlbench.agents.proposer import Proposer
from fmlbench.agents.proposer.core import difference
from fmlbench.lab.types import Step


class Climber:
    """One line of work, which keeps each strict improvement and undoes the rest."""

    def __init__(self, proposer: Proposer, start: Step, max_crashes: int, name: str = "") -> None:
        self._proposer = proposer
        self._max_crashes = max_crashes
        self._prefix = f"{name}, " if name else ""
        self._crashes: list[Step] = []  # of the present idea
        self.ideas: list[str] = []
        self.attempts: list[Step] = []
        self.kept = [start]  # the last is the incumbent
        self.log: list[str] = []

    @classmethod
    def after(cls, proposer: Proposer, max_crashes: int) -> "Climber":
        """Start at the best step so far, knowing of the others. Only a fork has any at first."""
        lab = proposer.lab
        climber = cls(proposer, lab.best, max_crashes)
        climber.log += [f"[earlier] {proposer.summary(step)}" for step in lab.steps]
        return climber

    def step(
        self,
        elsewhere: Sequence[str] = (),
        openings: Sequence[str] = (),
        timid: bool = False,
        scattered: bool = False,
    ) -> Step:
        """Try a new idea on the incumbent, or the last one again after a crash."""
        proposer, incumbent = self._proposer, self.kept[-1]
        failure = self._crashes[-1] if self._crashes else None
        if not failure:
            hints = {"openings": list(openings), "timid": timid, "scattered": scattered}
            latest = self.attempts[-1] if self.attempts else incumbent
            undone = None if latest is incumbent or latest.status == "rejected" else latest
            memory = {"log": self.log, "undone": undone, "elsewhere": list(elsewhere)}
            idea = proposer.write("next_idea", incumbent, **memory, **hints)
            self.ideas.append(idea)
        step = proposer.step(
            "implement",
            incumbent,
            f"{self._prefix}{'retry' if failure else 'try'}",
            idea=self.ideas[-1],
            failure=failure,
            diff=difference(incumbent, failure) if failure else None,
        )
        self.attempts.append(step)
        if merit(proposer.lab, step) > merit(proposer.lab, incumbent):
            self.kept.append(step)
            verdict = "kept"
        else:
            verdict = "discarded" if works(step) else "failed"
        self.log.append(f"[{verdict}] {proposer.summary(step)}")
        self._crashes.append(step)
        if works(step) or len(self._crashes) >= self._max_crashes:
            self._crashes = []
        return step
