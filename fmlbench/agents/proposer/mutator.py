"""Makes edits with no model, by the moves of `random-search`."""

import random
from collections.abc import Mapping

from fmlbench.agents.shared.constants import apply_moves, draw_moves, find_constants
from fmlbench.diffs import edits_between
from fmlbench.errors import InputError
from fmlbench.lab.types import Step

MOST_CHANGES = 3
SCALE = 4.0
_TRIES = 20


def mutate(parent: Step, mate: Step | None, rng: random.Random) -> tuple[dict[str, str], str]:
    """Return an edit of `parent`, crossed with `mate` if there is one, and its description.

    A failed parent is repaired by going back to the nearest ancestor that worked.
    """
    start = parent
    while start.score is None and start.parent:
        start = start.parent
    for _ in range(_TRIES):  # a repair may draw the very move that failed
        files = _crossed(start.files, mate.files, rng) if mate else dict(start.files)
        constants = find_constants(files)
        if not constants:
            raise InputError("The mutator found no number to change in the editable files.")
        moves = draw_moves(constants, rng.randint(1, 1 if mate else MOST_CHANGES), SCALE, rng)
        files |= apply_moves(files, moves)
        changed = edits_between(parent.files, files)
        if edits := {path: text for path, text in files.items() if path in changed}:
            break
    description = ", ".join(map(str, moves))
    if start is not parent:
        description = f"back to step {start.number}, {description}"
    return edits, description


def _crossed(
    one: Mapping[str, str], other: Mapping[str, str], rng: random.Random
) -> dict[str, str]:
    """Take each line from either side. Moves add no lines, so the two sides still line up."""
    files = {}
    for path, text in one.items():
        pairs = zip(text.split("\n"), other[path].split("\n"), strict=True)
        files[path] = "\n".join(a if a == b else rng.choice((a, b)) for a, b in pairs)
    return files
