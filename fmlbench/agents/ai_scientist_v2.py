"""The AI Scientist v2: tree search in four stages, from a working draft to ablations."""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import cycle
from typing import Any

from fmlbench.agents.lineage import debuggable, failures, leaves, ranked, works
from fmlbench.agents.proposer import PROMPT_DEFAULTS, Proposer
from fmlbench.agents.shared.ideas import Ideas
from fmlbench.agents.shared.settings import check_strategy
from fmlbench.errors import InputError
from fmlbench.lab.lab import Lab
from fmlbench.lab.options import RunOptions
from fmlbench.lab.types import Step

REVISION = 2
DEFAULTS: dict[str, Any] = {
    "num_ideas": 3,
    "num_reflections": 3,
    "num_drafts": 3,  # in stage 1; later stages have one
    "num_parallel": 4,
    "debug_prob": 0.5,
    "max_debug_depth": 3,
    "stage_budgets": [0.1, 0.2, 0.5, 0.2],
    **PROMPT_DEFAULTS,
}
GOALS = (
    "Get a simple implementation of the idea to work.",
    "Tune the hyper-parameters, and leave the method as it is.",
    "Be creative: try changes to the method itself.",
    "Ablate: remove or simplify one component, to learn what it contributes.",
)


def check(options: RunOptions) -> None:
    check_strategy(options, counts=["num_ideas", "num_reflections", "num_parallel"])
    shares: Any = (DEFAULTS | options.params)["stage_budgets"]
    numbers = all(isinstance(share, int | float) and share >= 0 for share in shares)
    if len(shares) != len(GOALS) or not numbers or abs(sum(shares) - 1) > 1e-6:
        raise InputError(f"stage_budgets takes four shares that add up to 1, not {shares}.")


def search(lab: Lab) -> None:
    params = DEFAULTS | lab.params
    proposer = Proposer(lab, review=True)
    ideas = Ideas(proposer, params["num_reflections"])
    fresh = map(ideas.number, cycle(range(params["num_ideas"])))
    idea_of = {inherited: inherited.idea for inherited in lab.steps}
    while lab.steps_left:  # the further steps of an extended run go through the stages again
        budgets = [int(share * lab.steps_left + 1e-9) for share in params["stage_budgets"][:-1]]
        carried = next(iter(ranked(lab, lab.steps)), None)
        for number, budget in enumerate([*budgets, lab.steps_left - sum(budgets)], start=1):
            stage = SearchStage(proposer, params, number, carried)
            stage.run(budget, fresh, idea_of)
            carried = next(iter(ranked(lab, stage.journal)), carried)  # the latest stage's best


class SearchStage:
    """One of the four stages. It grows from the best step that the stages before it carried."""

    def __init__(
        self, proposer: Proposer, params: Mapping[str, Any], number: int, carried: Step | None
    ) -> None:
        self._proposer, self._lab, self._params = proposer, proposer.lab, params
        self._number = number
        self._start = carried or proposer.lab.baseline
        self._fixed = carried if number in (2, 4) else None
        self.journal: list[Step] = []

    def run(self, budget: int, fresh: Iterator[str], idea_of: dict[Step, str]) -> None:
        """Take `budget` steps. A draft gets the next `fresh` idea, and a child its parent's."""
        proposer, journal, name = self._proposer, self.journal, f"stage {self._number}"
        goals, since = GOALS[self._number - 1], 0
        while left := min(budget - len(journal), self._lab.steps_left):
            if self._needs_new_goals(len(journal) - since):
                goals, since = self._new_goals(), len(journal)
            batch, memory = self._choose(left), self._memory()
            ideas = [next(fresh) if act == "draft" else idea_of[parent] for act, parent in batch]
            propose = partial(proposer.propose, goals=goals, memory=memory)
            steps = proposer.take(
                propose(act, parent, f"{name}, {act}", idea=idea, attempts=failures(parent))
                for (act, parent), idea in zip(batch, ideas, strict=True)
            )
            idea_of.update(zip(steps, ideas, strict=False))
            journal += steps

    def _choose(self, left: int) -> list[tuple[str, Step]]:
        """Choose a batch of actions and their parents, spread over the stage's trees."""
        if self._fixed:
            return [("improve", self._fixed)]
        lab, params, journal = self._lab, self._params, self.journal
        roots = sum(step.parent is self._start for step in journal)
        wanted = (params["num_drafts"] if self._number == 1 else 1) - roots
        living = {self._root(step) for step in leaves(journal) if works(step)}
        used: set[Step] = set()
        batch = []
        for slot in range(min(left, params["num_parallel"])):
            unused = [step for step in journal if self._root(step) not in used]
            broken = debuggable(unused, params["max_debug_depth"])
            best = ranked(lab, unused)
            if not best and len(used) >= len(living):  # every tree has had its turn
                best = ranked(lab, journal)
            if slot >= wanted and broken and lab.rng.random() < params["debug_prob"]:
                batch.append(("debug", lab.rng.choice(broken)))
            elif slot >= wanted and best:
                batch.append(("improve", best[0]))
            else:
                batch.append(("draft", self._start))
                continue
            used.add(self._root(batch[-1][1]))
        return batch

    def _root(self, step: Step) -> Step:
        while step.parent and step.parent is not self._start:
            step = step.parent
        return step

    def _memory(self) -> list[str]:
        """Have the model sum up the stage so far, as a list of at most one text."""
        if not self.journal:
            return []
        failed = [step for step in self.journal if not works(step)][:10]
        worked = [step for step in self.journal if works(step)]
        digest = self._proposer.write("digest", successes=worked, failures=failed)
        return [digest[:1500]] if digest else []

    def _needs_new_goals(self, steps_on_these: int) -> bool:
        """Tell whether the scores are flat, or the present goals have had their share of steps."""
        last = [step.score for step in self.journal if works(step)][-3:]
        flat = len(last) == 3 and len(set(last)) == 1
        return flat or steps_on_these >= max(3, len(self.journal) // 2)

    def _new_goals(self) -> str:
        goals, worked = GOALS[self._number - 1], sum(map(works, self.journal))
        failed = len(self.journal) - worked
        aims = self._proposer.write("subgoals", goals=goals, successes=worked, failures=failed)
        return f"{goals} {aims[:500]}".strip()
