"""Autoresearch: one line of work that keeps each strict improvement and undoes the rest."""

from typing import Any

from fmlbench.agents.proposer import PROMPT_DEFAULTS, Proposer
from fmlbench.agents.shared.climbing import Climber
from fmlbench.agents.shared.settings import check_strategy
from fmlbench.lab.lab import Lab
from fmlbench.lab.options import RunOptions

REVISION = 2
DEFAULTS: dict[str, Any] = {
    "max_debug_retries": 3,  # crashes in a row that end an idea
    **PROMPT_DEFAULTS,
}


def check(options: RunOptions) -> None:
    check_strategy(options)


def search(lab: Lab) -> None:
    params = DEFAULTS | lab.params
    climber = Climber.after(Proposer(lab), params["max_debug_retries"])
    while lab.steps_left:
        climber.step()
