"""The AI Scientist: many independent ideas, each given a few runs from the baseline."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

from fmlbench.agents.lineage import failures, works
from fmlbench.agents.proposer import PROMPT_DEFAULTS, Proposer
from fmlbench.agents.proposer.patches import NO_EDIT
from fmlbench.agents.shared.ideas import Ideas
from fmlbench.agents.shared.settings import check_strategy
from fmlbench.lab.lab import Lab
from fmlbench.lab.options import RunOptions
from fmlbench.lab.types import Step

REVISION = 2
DEFAULTS: dict[str, Any] = {
    "num_ideas": 25,
    "num_reflections": 3,  # calls for one idea, the first included
    "max_runs": 5,  # successful ones, for each idea
    "max_retries_per_run": 4,  # failures in a row that end an idea
    "novelty_check": False,
    **PROMPT_DEFAULTS,
}
DONE = "IDEA_COMPLETE"


def check(options: RunOptions) -> None:
    check_strategy(options, ["num_ideas", "num_reflections", "max_runs", "max_retries_per_run"])


def search(lab: Lab) -> None:
    params = DEFAULTS | lab.params
    proposer = Proposer(lab)
    ideas = Ideas(proposer, params["num_reflections"], params["novelty_check"])
    for index in cycle(range(params["num_ideas"])):
        if not lab.steps_left:
            return
        _pursue(proposer, f"idea {index + 1}", ideas.number(index), params)


def _pursue(proposer: Proposer, name: str, idea: str, params: Mapping[str, Any]) -> None:
    """Give one idea its runs. Each continues from the latest code, even if that is worse."""
    lab, runs = proposer.lab, params["max_runs"]
    latest, run = lab.baseline, 1
    notes: list[Step] = []
    while lab.steps_left and run <= runs and len(failures(latest)) < params["max_retries_per_run"]:
        label = f"{name}, {'debug' if failures(latest) else 'run'} {run}"
        marker = DONE if run > 1 else None
        proposal = proposer.propose(
            "experiment", latest, label, idea=idea, notes=notes, run=run, runs=runs, marker=marker
        )
        done = run > 1 and DONE in proposal.plan
        if done and proposal.problem == NO_EDIT:
            return
        (latest,) = proposer.take([proposal])
        notes.append(latest)
        if works(latest):
            if done:
                return
            run += 1
