"""Edits with no model: the moves of `random-search`."""

import random
from collections.abc import Mapping

from fmlbench.agents.shared.constants import apply_moves, draw_moves, find_constants
from fmlbench.errors import InputError
from fmlbench.lab.types import Step

MOST_CHANGES = 3
SCALE = 4.0
_TRIES = 20


def mutate(parent: Step, mate: Step | None, rng: random.Random) -> tuple[dict[str, str], str]:
    """The edit and its description. A failed parent is repaired by going back to what worked."""
    start = parent
    while start.score is None and start.parent:
        start = start.parent
    said = [f"back to step {start.number}"] * (start is not parent)
    for _ in range(_TRIES):  # a repair may draw the very move that failed
        files = _crossed(start.files, mate.files, rng) if mate else dict(start.files)
        constants = find_constants(files)
        if not constants:
            raise InputError("The mutator found no number to change in the editable Python files.")
        moves = draw_moves(constants, rng.randint(1, 1 if mate else MOST_CHANGES), SCALE, rng)
        files |= apply_moves(files, moves)
        if edits := {path: text for path, text in files.items() if parent.files.get(path) != text}:
            break
    return edits, ", ".join([*said, *map(str, moves)])


def _crossed(
    one: Mapping[str, str], other: Mapping[str, str], rng: random.Random
) -> dict[str, str]:
    """Each line from either side. Moves add no lines, so the two sides still line up."""
    files = {}
    for path, text in one.items():
        pairs = zip(text.split("\n"), other[path].split("\n"), strict=True)
        files[path] = "\n".join(a if a == b else rng.choice((a, b)) for a, b in pairs)
    return files
