"""Breadth against depth: each step starts a new idea with chance `explore`, or refines the best."""

from typing import Any

from fmlbench.agents.proposer import PROMPT_DEFAULTS, Proposer
from fmlbench.agents.shared.settings import check_strategy
from fmlbench.errors import InputError
from fmlbench.lab.lab import Lab
from fmlbench.lab.options import RunOptions

REVISION = 1
DEFAULTS: dict[str, Any] = {
    "explore": 0.5,  # the chance of starting a new idea in place of refining the best
    **PROMPT_DEFAULTS,
}


def check(options: RunOptions) -> None:
    params: dict[str, Any] = DEFAULTS | options.params
    explore = params["explore"]
    if not 0 <= explore <= 1:
        raise InputError(f"explore is a chance, from 0 to 1, not {explore}.")
    check_strategy(options)


def search(lab: Lab) -> None:
    explore = (DEFAULTS | lab.params)["explore"]
    proposer = Proposer(lab)
    # Both moves see the same memory and make one call, so `explore` changes nothing but the move.
    while lab.steps_left:
        if lab.rng.random() < explore:
            proposer.step("draft", lab.baseline, "explore", memory=list(lab.steps))
        else:
            proposer.step("improve", lab.best, "refine", memory=list(lab.steps))
