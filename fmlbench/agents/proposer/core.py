"""The proposer."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from fmlbench.agents.proposer.mutator import mutate
from fmlbench.agents.proposer.patches import apply_reply
from fmlbench.agents.proposer.prompting import (
    PROMPT_DEFAULTS,
    SMALLEST_PROMPT,
    Prompt,
    build_prompt,
    figure,
    head,
)
from fmlbench.agents.proposer.replies import BadEdit, read_plan, without_thinking
from fmlbench.diffs import edits_between, unified_diff
from fmlbench.errors import BudgetSpent
from fmlbench.lab.asking import PromptTooLong, Reply
from fmlbench.lab.lab import Lab
from fmlbench.lab.types import Candidate, Step
from fmlbench.llm.endpoint import MUTATOR

_PLAN_CHARACTERS = 1_000
_TEXT_CHARACTERS = 2_000
_REVIEW_CHARACTERS = 500


@dataclass(frozen=True)
class Proposal:
    parent: Step
    label: str
    plan: str
    edits: Mapping[str, str]
    problem: str | None = None  # why the reply gave no edit

    @property
    def idea(self) -> str:
        return f"{self.label}: {self.plan}" if self.plan else self.label


class Proposer:
    """Turns a strategy's choice, a template and a parent, into a step.

    The values given with a template are its variables. A list may hold steps or texts, least
    wanted first, and is shortened to fit. With `review=True`, a call sums up each step that ran.
    """

    def __init__(self, lab: Lab, *, review: bool = False) -> None:
        self.lab = lab
        self.has_model = lab.model != MUTATOR
        self._limit = max(SMALLEST_PROMPT, (PROMPT_DEFAULTS | lab.params)["prompt_chars"])
        self._reviewing = review
        self._reviews: dict[int, str] = {}
        self._rejections: list[Step] = []  # since the last edit was asked for

    def edit(
        self,
        parent: Step,
        instruction: str,
        history: Iterable[Step | str] = (),
        label: str = "edit",
    ) -> Step:
        """One step, from an instruction in your own words."""
        return self.step("edit", parent, label, instruction=instruction, history=list(history))

    def step(self, template: str, parent: Step, label: str = "", **values: Any) -> Step:
        return self.take([self.propose(template, parent, label, **values)])[0]

    def propose(self, template: str, parent: Step, label: str = "", **values: Any) -> Proposal:
        """An edit of `parent`, not yet run. The label opens the step's idea."""
        label = label or template
        if not self.has_model:
            edits, moves = mutate(parent, values.get("mate"), self.lab.rng)
            return Proposal(parent, label, moves, edits)
        prompt, reply = self._ask(template, parent, values)
        self._rejections = []
        plan = head(read_plan(reply), _PLAN_CHARACTERS)
        try:
            return Proposal(parent, label, plan, apply_reply(reply, parent.files, prompt.unseen))
        except BadEdit as problem:
            return Proposal(parent, label, plan, {}, str(problem))

    def take(self, proposals: Iterable[Proposal]) -> list[Step]:
        """One step for each, in order, and side by side where the run has workers.

        Given a generator, it still runs those that were paid for before a budget ran out.
        """
        paid_for: list[Proposal] = []
        try:
            paid_for.extend(proposals)
        except BudgetSpent:
            self._run(paid_for)
            raise
        steps = self._run(paid_for)
        self._rejections += [step for step in steps if step.status == "rejected"]
        for step in steps:
            if self._reviewing and step.status != "rejected" and self.lab.steps_left:
                review = self.write("review", step=step, diff=difference(step.parent, step))
                self._reviews[step.number] = head(review, _REVIEW_CHARACTERS)
        return steps

    def _run(self, proposals: list[Proposal]) -> list[Step]:
        return self.lab.step_all(Candidate(p.edits, p.parent, p.idea, p.problem) for p in proposals)

    def write(self, template: str, parent: Step | None = None, **values: Any) -> str:
        """Words, at no cost in steps. Empty from the mutator, and where the reply is unusable."""
        if not self.has_model:
            return ""
        _, reply = self._ask(template, parent, values)
        return "" if reply.problem else head(without_thinking(reply).strip(), _TEXT_CHARACTERS)

    def summary(self, step: Step) -> str:
        """One line, with the outcome first, since a long line loses its end."""
        outcome = figure(step.score) if step.valid else f"{step.status}: {step.reason}"
        review = self._reviews.get(step.number)
        line = f"Step {step.number} ({head(outcome, 200)}) {head(step.idea, 600)}"
        return " ".join((f"{line} Review: {review}" if review else line).split())

    def _ask(
        self, template: str, parent: Step | None, values: Mapping[str, Any]
    ) -> tuple[Prompt, Reply]:
        lab = self.lab
        given = {
            "parent": parent,
            "baseline": lab.baseline,
            "best": lab.best,
            "review": parent and self._reviews.get(parent.number),
            "rejections": [f"Step {step.number}: {step.reason}" for step in self._rejections],
        }
        for key, value in values.items():
            given[key] = self._lines(value) if isinstance(value, list) else value
        files = self._most_wanted_first(parent) if parent else {}
        while True:
            prompt = build_prompt(template, lab.task, files, given, self._limit)
            try:
                return prompt, lab.ask(prompt.messages)
            except PromptTooLong:
                if min(self._limit, prompt.size) <= SMALLEST_PROMPT:
                    raise
                self._limit = max(SMALLEST_PROMPT, prompt.size * 2 // 3)

    def _lines(self, entries: list[Step | str]) -> list[str]:
        return [self.summary(e) if isinstance(e, Step) else " ".join(e.split()) for e in entries]

    def _most_wanted_first(self, step: Step) -> dict[str, str]:
        suggested, baseline = self.lab.task.suggested, self.lab.baseline.files

        def rank(path: str) -> tuple[int, bool, str]:
            place = suggested.index(path) if path in suggested else len(suggested)
            return place, step.files[path] == baseline.get(path), path

        return {path: step.files[path] for path in sorted(step.files, key=rank)}


def difference(before: Step | None, after: Step) -> str:
    old = before.files if before else {}
    edits = edits_between(old, after.files)
    return "".join(unified_diff(path, old.get(path), text) for path, text in edits.items())
