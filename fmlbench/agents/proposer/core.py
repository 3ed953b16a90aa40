"""Asks a model for an edit of a step, and runs the edit as the next step."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from fmlbench.agents.proposer.asking import Asker
from fmlbench.agents.proposer.fitting import head
from fmlbench.agents.proposer.mutator import mutate
from fmlbench.agents.proposer.prompting import figure, other_metrics
from fmlbench.diffs import edits_between, unified_diff
from fmlbench.errors import BudgetSpent
from fmlbench.lab.lab import Lab
from fmlbench.lab.types import Candidate, Step
from fmlbench.llm.endpoint import MUTATOR

_PLAN_CHARACTERS = 1_000
_TEXT_CHARACTERS = 2_000
_REVIEW_CHARACTERS = 600  # room for the 70 words that the template allows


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

    The model may ask to read further files, and is asked once more if its edit cannot be applied.
    Neither takes a step.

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
        self._reviewing = review
        self._reviews: dict[int, str] = {}
        self._summaries: dict[Step, str] = {}  # each prompt may list every earlier step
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
        plan, edits, problem = self._asker.for_an_edit(
            template, parent, self._variables(parent, values)
        )
        self._rejections = []
        return Proposal(parent, label, head(plan, _PLAN_CHARACTERS), edits, problem)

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
                self._summaries.pop(step, None)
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
        words = self._asker.for_words(template, parent, self._variables(parent, values))
        return head(words, _TEXT_CHARACTERS)

    def summary(self, step: Step) -> str:
        """Describe a step in one line, as prompts list it.

        The outcome comes first, since a line that is too long loses its end.

        Args:
            step: Any step of the run.

        Returns:
            Its number, its score or why it failed, its other validation metrics, its idea, and
            its review if it has one.

        Example:
            ```python
            print(proposer.summary(step))  # Step 3 (0.71) improve: Use more neighbours.
            ```
        """
        outcome = figure(step.score) if step.valid else f"{step.status}: {step.reason}"
        outcome = head(outcome, 300)
        if metrics := other_metrics(step, self.lab.task.metric):
            outcome += f"; {head(metrics, 300)}"
        review = self._reviews.get(step.number)
        line = f"Step {step.number} ({outcome}) {head(step.idea, 600)}"
        return " ".join((f"{line} Review: {review}" if review else line).split())

    @cached_property
    def _asker(self) -> Asker:
        return Asker(self.lab)

    def _variables(self, parent: Step | None, values: Mapping[str, Any]) -> dict[str, Any]:
        """Return the variables that every template has, and `values` with each list as lines."""
        given = {
            "parent": parent,
            "baseline": self.lab.baseline,
            "best": self.lab.best,
            "steps_left": self.lab.steps_left,
            "review": self._reviews.get(parent.number) if parent else None,
            "rejections": [f"Step {step.number}: {step.reason}" for step in self._rejections],
        }
        for key, value in values.items():
            given[key] = self._lines(value) if isinstance(value, list) else value
        return given

    def _lines(self, entries: list[Step | str]) -> list[str]:
        if type(self).summary is not Proposer.summary or "summary" in vars(self):
            self._summaries.clear()  # an agent's own may depend on more than the step
        for entry in entries:
            if isinstance(entry, Step) and entry not in self._summaries:
                self._summaries[entry] = self.summary(entry)
        return [self._summaries[e] if isinstance(e, Step) else _on_one_line(e) for e in entries]


@lru_cache(maxsize=4096)
def _on_one_line(text: str) -> str:
    return " ".join(text.split())


def difference(before: Step | None, after: Step) -> str:
    """Return the unified diff from one step's code to another's."""
    old = before.files if before else {}
    edits = edits_between(old, after.files)
    return "".join(unified_diff(path, old.get(path), text) for path, text in edits.items())
