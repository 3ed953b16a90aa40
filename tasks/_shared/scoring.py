"""What the scorer of every image task does: read an untrusted array and report on each split."""

import json
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np

Result = dict[str, float | str]

with np.load(Path(os.environ["FMLBENCH_DATA"], "truth.npz")) as _file:
    TRUTH: dict[str, np.ndarray] = dict(_file)


class Unusable(Exception):
    """The agent reads the message, so it never quotes the output, which saw held-out inputs."""


def read_array(name: str) -> np.ndarray:
    """Mapped, not read: no pickle is loaded, and the caller checks the shape at no cost."""
    path = Path(os.environ["FMLBENCH_OUT"], name)
    if path.is_symlink() or not path.is_file():
        raise Unusable(f"{name} is missing, or is not a plain file")
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except Exception:  # a forged header raises errors of many kinds
        raise Unusable(f"{name} is not an array of numbers as numpy.save writes it") from None
    if array.dtype.kind not in "biuf":
        raise Unusable(f"{name} must hold real numbers")
    return array


def finite(values: np.ndarray, name: str) -> np.ndarray:
    """As float64, within the range of float32, so that no sum or square overflows."""
    if not (np.abs(values) <= np.finfo(np.float32).max).all():
        raise Unusable(f"{name} holds a value that is not a finite 32-bit number")
    return np.asarray(values, np.float64)


def predicted_labels(rows: np.ndarray, classes: int) -> np.ndarray:
    """The answers in predictions.npy for the given rows of the truth."""
    predictions, shape = read_array("predictions.npy"), TRUTH["labels"].shape
    if predictions.shape != shape:
        raise Unusable(f"predictions.npy must hold one label for each input, in the shape {shape}")
    if not np.isin(predictions[rows], range(classes)).all():
        raise Unusable(f"every predicted label must be a whole number from 0 to {classes - 1}")
    return np.asarray(predictions[rows], np.int64)


def accuracy(rows: np.ndarray, classes: int) -> float:
    return float(np.mean(predicted_labels(rows, classes) == TRUTH["labels"][rows]))


def auc_gap(members: np.ndarray, others: np.ndarray) -> float:
    """|AUC - 0.5| of a signal, with ties counting half."""
    others = np.sort(others)
    below = np.searchsorted(others, members, "left") + np.searchsorted(others, members, "right")
    return abs(float(below.mean()) / (2 * len(others)) - 0.5)


def with_floor(result: Result, metric: str, floor: float) -> Result:
    value = float(result[metric])
    if value >= floor:
        return result
    return result | {"violation": f"{metric} {value:.4f} is below the floor of {floor}"}


def report(judge: Callable[[str], Result]) -> None:
    """Print what `judge` says of each split."""
    results: dict[str, Result] = {}
    for split in ("val", "test"):
        try:
            results[split] = judge(split)
        except Unusable as problem:
            results[split] = {"no_result": str(problem)}
    print(json.dumps(results))
