"""Taking steps: log the proposal, have it evaluated, log the outcome, and show it to the agent.

A step that the log already holds is answered from there. Either way the agent's `Step` is built
from events, so the log holds all that it was shown.
"""

import threading
from collections.abc import Sequence

from fmlbench.diffs import Files
from fmlbench.errors import BudgetSpent
from fmlbench.evaluation.baseline import BASELINE_IDEA
from fmlbench.evaluation.evaluator import EvalRequest, Evaluator
from fmlbench.events import Event, Scored, StepEnded
from fmlbench.lab.context import RunContext
from fmlbench.lab.edits import EditScope, ProposedStep, checked_edits
from fmlbench.lab.replay import Diverged
from fmlbench.lab.types import Candidate, FrozenDict, Step
from fmlbench.ranking import best_step


class Steps:
    """The steps of one run so far, and the taking of more."""

    def __init__(self, context: RunContext) -> None:
        self._context = context
        self._scope = EditScope(context.task)
        self._taking = threading.Lock()
        self._keeping = threading.Lock()
        files, ending = context.task.editable_files, context.replay.steps[0].ending
        self.best = self._as_agent_sees(ending, None, BASELINE_IDEA, files)
        self.by_number = {0: self.best}

    @property
    def taken(self) -> int:
        """The number of steps that have ended, without the baseline."""
        return len(self.by_number) - 1

    @property
    def budget(self) -> int:
        """The steps in all that the agent is told of. An inherited step keeps the budget it had."""
        context = self._context
        return context.inheritance.budget_after(self.taken) or context.options.steps

    @property
    def stop_reason(self) -> str | None:
        """The budget that is spent, if any. A step that has been paid for may still be taken."""
        context = self._context
        if self.taken >= context.options.steps:
            return "steps"
        if self.taken < context.replay.last_ended:
            return None
        if context.budget.seconds_left() <= 0:
            return "max_time"
        return context.budget.overspent(self.taken)

    def take(self, candidates: Sequence[Candidate]) -> list[Step]:
        """Take a step for each candidate that the budget has room for."""
        with self._taking:
            if candidates and (reason := self.stop_reason):
                raise BudgetSpent(reason)
            numbers = range(self.taken + 1, self._context.options.steps + 1)
            pairs = zip(numbers, candidates, strict=False)
            return self._take_all([self._proposal(number, each) for number, each in pairs])

    def catch_up(self, through: int) -> None:
        """Take up the logged steps without the agent proposing them again."""
        replay = self._context.replay
        while (number := self.taken + 1) <= min(through, replay.last_ended):
            logged = replay.steps[number]
            parent = self.by_number[logged.started.parent_step or 0]
            proposal = ProposedStep(number, parent, logged.started.idea or "", logged.edits, {})
            self._context.rng.skip_to(logged.started.rng_position or 0)
            if logged.ended:
                self._add_ended(proposal, logged.ending)
            else:  # it was cut off, among others that ended
                self._take_all([proposal])

    def _proposal(self, number: int, candidate: Candidate) -> ProposedStep:
        parent, edits = self._parent(candidate.parent), checked_edits(candidate.files)
        refusals = self._scope.refusals(edits, parent.files)
        idea = str(candidate.idea or "")
        return ProposedStep(number, parent, idea, edits, refusals, candidate.rejection)

    def _parent(self, parent: Step | int | None) -> Step:
        number = parent.number if isinstance(parent, Step) else parent or 0
        own = self.by_number.get(number) if isinstance(number, int) else None
        if own is None or (isinstance(parent, Step) and parent.files != own.files):
            raise ValueError(f"The parent must be a step of this run, not {parent!r}")
        return own

    def _take_all(self, proposals: list[ProposedStep]) -> list[Step]:
        context = self._context
        with context.log.harness_at_work():
            endings = {each.number: self._logged_ending(each) for each in proposals}
            # All are logged before any runs, so that a resume can fill a gap between them.
            opening: list[Event] = []
            for proposal in proposals:
                if not endings[proposal.number]:
                    endings[proposal.number] = rejection = proposal.rejection_events()
                    opening += [*proposal.opening_events(context.rng.position), *rejection]
            if opening:
                context.log.journal.append(*opening)
            for proposal in proposals:
                if ending := endings[proposal.number]:
                    self._add_ended(proposal, ending)
            context.evaluators.map(self._run, [p for p in proposals if not endings[p.number]])
            steps = [self.by_number[p.number] for p in proposals if p.number in self.by_number]
            if proposals and not steps:
                raise BudgetSpent("max_time")
            return steps

    def _logged_ending(self, proposal: ProposedStep) -> list[Event]:
        """Return the events with which an earlier attempt ended this step, if it did."""
        if not (logged := self._context.replay.ended_step(proposal.number)):
            return []
        if logged.started.proposal_hash != proposal.hash:
            raise Diverged(f"step {proposal.number} has other code or another parent")
        return logged.ending

    def _run(self, evaluator: Evaluator, proposal: ProposedStep) -> None:
        context, number, files = self._context, proposal.number, proposal.files
        if context.budget.seconds_left() <= 0 and number > context.replay.last_ended:
            return
        request = EvalRequest(
            number,
            files,
            context.log.journal.append,
            context.budget.seconds_left,
            with_test=not context.tests_late,
            is_retry=number in context.replay.steps,
            announce=context.announce,
        )
        unchanged = files == proposal.parent.files
        ending = evaluator.evaluate(request).events(number, files, unchanged=unchanged)
        context.log.journal.append(*ending)
        self._add_ended(proposal, ending)

    def _add_ended(self, proposal: ProposedStep, ending: list[Event]) -> None:
        step = self._as_agent_sees(ending, proposal.parent, proposal.idea, proposal.files)
        with self._keeping:
            self.by_number[step.number] = step
            rivals = {each.number: each.score for each in (self.best, step)}
            self.best = self.by_number[best_step(rivals, self._context.task.spec.metric.goal) or 0]
            if not self._context.replay.ended_step(step.number):
                self._context.on_step(step)

    def _as_agent_sees(
        self, ending: list[Event], parent: Step | None, idea: str, files: Files
    ) -> Step:
        """Build the step as the agent sees it, from the events that ended it."""
        ended = ending[-1]
        assert isinstance(ended, StepEnded)
        assert ended.step is not None
        metrics = {e.metric: e.value for e in ending if isinstance(e, Scored) and e.split == "val"}
        return Step(
            number=ended.step,
            parent=parent,
            idea=idea,
            files=FrozenDict(files),
            status=ended.status,
            score=ended.val_score if self._context.options.feedback == "val" else ended.test_score,
            metrics=FrozenDict(metrics),
            output=ended.feedback_text or "",
            reason=ended.reason,
            seconds=ended.seconds,
        )
