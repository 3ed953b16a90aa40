"""Asks a model for an edit of a step, and runs the edit as the next step."""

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
from fmlbench.lab.lab import Lab
from fmlbench.lab.types import Candidate, PromptTooLong, Reply, Step
from fmlbench.llm.endpoint import MUTATOR

_PLAN_CHARACTERS = 1_000
_TEXT_CHARACTERS = 2_000
_REVIEW_CHARACTERS = 500


@dataclass(frozen=True)
class Proposal:
    """An edit of `parent` that has not been run. With a `problem`, it becomes a rejected step."""

    parent: Step
    label: str
    plan: str
    edits: Mapping[str, str]
    problem: str | None = None  # why the reply gave no edit

    @property
    def idea(self) -> str:
        """Return the text that the step's `idea` will have."""
        return f"{self.label}: {self.plan}" if self.plan else self.label


class Proposer:
    """Asks the model for an edit of a parent step, and runs it as the next step.

    The templates are the files in `fmlbench/agents/proposer/prompts/`, and the values given with
    one are its variables. A list among them may hold steps or texts. If the prompt would exceed the
    agent's parameter `prompt_chars`, items are dropped from the front, so put the most important
    last. With the model `mutator`, edits are random changes of numbers and no prompt is sent.

    Args:
        lab: The run's Lab.
        review: Whether the model sums up each step that ran, in one more call. Later prompts
            show the review.

    Attributes:
        lab: The run's Lab.
        has_model: False where the mutator stands in for a model.

    Example:
        An agent that always builds on the best step:

        ```python
        def search(lab):
            proposer = Proposer(lab)
            while lab.steps_left:
                proposer.edit(lab.best, "Try one improvement.", history=lab.steps)
        ```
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
        """Ask for an edit in your own words, and run it as one step.

        Args:
            parent: The step whose code is edited.
            instruction: What the model is to do.
            history: Steps or texts to show as what has been tried, the most important last.
            label: The words with which the step's idea begins.

        Returns:
            The new step. Its status is `rejected` if the reply held no usable edit.

        Example:
            ```python
            step = proposer.edit(lab.best, "Add regularisation.", history=lab.steps)
            ```
        """
        return self.step("edit", parent, label, instruction=instruction, history=list(history))

    def step(self, template: str, parent: Step, label: str = "", **values: Any) -> Step:
        """Ask for an edit with a template, and run it as one step.

        Args:
            template: The name of a template that asks for an edit, such as `improve`.
            parent: The step whose code is edited.
            label: The words with which the step's idea begins. Default: the template's name.
            **values: The template's variables.

        Returns:
            The new step. Its status is `rejected` if the reply held no usable edit.

        Example:
            ```python
            step = proposer.step("improve", lab.best, memory=list(lab.steps))
            ```
        """
        return self.take([self.propose(template, parent, label, **values)])[0]

    def propose(self, template: str, parent: Step, label: str = "", **values: Any) -> Proposal:
        """Ask for an edit with a template, without running it.

        Args:
            template: The name of a template that asks for an edit, such as `draft`.
            parent: The step whose code is edited.
            label: The words with which the step's idea begins. Default: the template's name.
            **values: The template's variables.

        Returns:
            A proposal for `take`. If the reply held no usable edit, its `problem` says why.

        Example:
            ```python
            proposal = proposer.propose("draft", lab.baseline, memory=[])
            print(proposal.plan, list(proposal.edits))
            ```
        """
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
        """Run each proposal as one step, side by side where the run has workers.

        If a budget runs out while a generator makes the proposals, those already paid for are still
        run, and then `BudgetSpent` is raised.

        Args:
            proposals: What `propose` returned.

        Returns:
            The new steps, in the order of the proposals.

        Example:
            ```python
            drafts = proposer.take(
                proposer.propose("draft", lab.baseline, memory=[]) for _ in range(3)
            )
            ```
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
        """Ask the model for a text, such as an idea. This takes no step.

        Args:
            template: The name of a template that asks for words, such as `brainstorm`.
            parent: A step whose code the prompt shows.
            **values: The template's variables.

        Returns:
            At most 2,000 characters. It is empty with the mutator, or if the reply is unusable.

        Example:
            ```python
            idea = proposer.write("brainstorm", lab.baseline, earlier=[])
            ```
        """
        if not self.has_model:
            return ""
        _, reply = self._ask(template, parent, values)
        return "" if reply.problem else head(without_thinking(reply).strip(), _TEXT_CHARACTERS)

    def summary(self, step: Step) -> str:
        """Describe a step in one line, as prompts list it.

        The outcome comes first, since a line that is too long loses its end.

        Args:
            step: Any step of the run.

        Returns:
            Its number, its score or why it failed, its idea, and its review if it has one.

        Example:
            ```python
            print(proposer.summary(step))  # Step 3 (0.71) improve: Use more neighbours.
            ```
        """
        outcome = figure(step.score) if step.valid else f"{step.status}: {step.reason}"
        review = self._reviews.get(step.number)
        line = f"Step {step.number} ({head(outcome, 200)}) {head(step.idea, 600)}"
        return " ".join((f"{line} Review: {review}" if review else line).split())

    def _ask(
        self, template: str, parent: Step | None, values: Mapping[str, Any]
    ) -> tuple[Prompt, Reply]:
        """Fill the template and send it. If the model finds it too long, shorten it and retry."""
        lab = self.lab
        given = {
            "parent": parent,
            "baseline": lab.baseline,
            "best": lab.best,
            "review": self._reviews.get(parent.number) if parent else None,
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
        """Order a step's files: the suggested ones, then those that changed, then the rest."""
        suggested, baseline = self.lab.task.suggested, self.lab.baseline.files

        def rank(path: str) -> tuple[int, bool, str]:
            place = suggested.index(path) if path in suggested else len(suggested)
            return place, step.files[path] == baseline.get(path), path

        return {path: step.files[path] for path in sorted(step.files, key=rank)}


def difference(before: Step | None, after: Step) -> str:
    """Return the unified diff from one step's code to another's."""
    old = before.files if before else {}
    edits = edits_between(old, after.files)
    return "".join(unified_diff(path, old.get(path), text) for path, text in edits.items())
