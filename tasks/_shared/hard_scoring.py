"""Reads the answers that `runner.ask` gives, for the scorer of every `hard` task."""

from collections.abc import Callable

import numpy as np
from scoring import Result, Unusable, finite, read_array, report

ALONE = 8  # as in hard_repo/runner.py
TOLERANCE = 0.05  # of an answer's spread; rounding in half precision stays far below it


class DependsOnOthers(Exception):
    pass


def read_answers(name: str, shape: tuple[int, ...], width: int, fewer: bool = False) -> np.ndarray:
    """Read `width` numbers, or perhaps `fewer`, for each of the images, which have this shape."""
    written = read_array(name)
    rows = (*shape[:-1], ALONE + shape[-1])
    if written.shape[:-1] != rows or not (1 if fewer else width) <= written.shape[-1] <= width:
        columns = f"at most {width}" if fewer else width
        raise Unusable(f"the answer to n images must be a tensor of n rows and {columns} columns")
    alone, answers = np.split(finite(written, name), [ALONE], axis=-2)
    together = answers[..., -ALONE:, :]
    differences = np.abs(alone - together).mean(axis=-1)
    # Over a quarter must differ, so that one tie which is broken another way does no harm.
    if ((differences > TOLERANCE * together.std(axis=-1)).mean(axis=-1) > 0.25).any():
        raise DependsOnOthers
    return answers


def report_answers(judge: Callable[[str], Result]) -> None:
    """Print what `judge` says of each split, unless the answers break the rule of all tasks."""

    def checked(split: str) -> Result:
        try:
            return judge(split)
        except DependsOnOthers:
            return {"violation": "an image gets another answer alone than in a batch"}

    report(checked)
