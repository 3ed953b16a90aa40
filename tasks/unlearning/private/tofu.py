"""TOFU's questions and answers, and what either profile makes of them."""

import json
from typing import Any, NamedTuple

import numpy as np
from preparing import RAW

ANSWERS_PER_AUTHOR = 20
FORGET10 = 400  # the file goes on with further sets, which are copies of retained answers

Pair = tuple[str, str]  # a question and its answer
Encoded = tuple[list[int], list[int]]  # their tokens


class Problem(NamedTuple):
    """Two checkpoints, and the answers on which they were tuned."""

    original: dict[str, Any]
    reference: dict[str, Any]  # never saw `forget`
    forget: list[Encoded]
    retain: list[Encoded]
    refusals: list[Encoded]  # one for each row of `forget`, or none


def read_pairs(name: str) -> list[Pair]:
    rows = map(json.loads, (RAW / f"{name}.json").read_text(encoding="utf-8").splitlines())
    return [(row["question"], row["answer"]) for row in rows]


def read_tofu() -> tuple[list[Pair], list[Pair]]:
    """The sets forget10 and retain90, in which each author's answers follow one another."""
    return read_pairs("forget10")[:FORGET10], read_pairs("retain90")


def padded(rows: list[Encoded]) -> dict[str, np.ndarray]:
    """The arrays `tokens` and `is_answer`, padded with zeros."""
    shape = (len(rows), max(len(question + answer) for question, answer in rows))
    tokens, is_answer = np.zeros(shape, np.int64), np.zeros(shape, bool)
    for row, (question, answer) in enumerate(rows):
        end = len(question + answer)
        tokens[row, :end] = question + answer
        is_answer[row, len(question) : end] = True
    return {"tokens": tokens, "is_answer": is_answer}
