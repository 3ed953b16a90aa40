"""AIDE: a greedy tree that drafts, debugs failed leaves and improves the best step."""

from typing import Any

from fmlbench.agents.lineage import debuggable, failures, ranked, works
from fmlbench.agents.proposer import PROMPT_DEFAULTS, Proposer
from fmlbench.agents.shared.settings import check_strategy
from fmlbench.lab.lab import Lab
from fmlbench.lab.options import RunOptions

REVISION = 2
DEFAULTS: dict[str, Any] = {
    "num_drafts": 5,
    "debug_prob": 0.5,
    "max_debug_depth": 3,
    **PROMPT_DEFAULTS,
}


def check(options: RunOptions) -> None:
    check_strategy(options)


def search(lab: Lab) -> None:
    params = DEFAULTS | lab.params
    proposer = Proposer(lab, review=True)
    while lab.steps_left:
        steps = lab.steps
        memory = [step for step in steps if works(step)]
        broken = debuggable(steps, params["max_debug_depth"])
        if sum(step.parent is lab.baseline for step in steps) < params["num_drafts"]:
            proposer.step("draft", lab.baseline, memory=memory)
        elif broken and lab.rng.random() < params["debug_prob"]:
            parent = lab.rng.choice(broken)
            proposer.step("debug", parent, attempts=failures(parent))
        elif memory:
            proposer.step("improve", ranked(lab, memory)[0], memory=memory)
        else:
            proposer.step("draft", lab.baseline, memory=memory)
