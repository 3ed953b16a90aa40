"""The control: random changes to the numbers in the code, with no model."""

from collections.abc import Mapping
from typing import Any

from fmlbench.agents.shared.constants import apply_moves, draw_moves, find_constants
from fmlbench.errors import InputError
from fmlbench.lab.lab import Lab
from fmlbench.lab.options import RunOptions

REVISION = 1
USES_MODEL = False
DEFAULTS = {
    "changes": 3,  # the most numbers that one step changes
    "scale": 4.0,  # the largest factor by which a number moves
    "restart": 0.2,  # the chance of starting from the baseline rather than from the best step
}


def check(options: RunOptions) -> None:
    params: Mapping[str, Any] = DEFAULTS | options.params
    if params["changes"] < 1 or params["scale"] < 1.1 or not 0 <= params["restart"] <= 1:
        raise InputError("random-search needs changes >= 1, scale >= 1.1 and 0 <= restart <= 1.")


def search(lab: Lab) -> None:
    params = DEFAULTS | lab.params
    if not find_constants(lab.baseline.files):
        raise InputError("random-search found no number to change in the editable files.")
    while lab.steps_left:
        parent = lab.baseline if lab.rng.random() < params["restart"] else lab.best
        count = lab.rng.randint(1, int(params["changes"]))
        moves = draw_moves(find_constants(parent.files), count, params["scale"], lab.rng)
        lab.step(apply_moves(parent.files, moves), parent, idea=", ".join(map(str, moves)))
