"""Score the estimated effects: their mean absolute error, averaged over the realisations."""

import json
import math
import os
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

MAX_BYTES = 2**20
MAX_EFFECT = 1e9


class Infant(NamedTuple):
    effect: float
    noise_free_effect: float
    estimate: float


def read_estimates(name: str, count: int) -> list[float]:
    path = Path(os.environ["FMLBENCH_OUT"], name)
    if path.is_symlink() or not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{name} is missing, or is not a small, plain file")
    lines = path.read_bytes().split()
    if len(lines) != count:
        raise ValueError(f"{name} must hold {count} effects, one a line")
    return [number(line) for line in lines]


def number(text: bytes) -> float:
    try:
        return float(text)
    except ValueError:  # its message would quote what a quiet stage wrote
        return math.nan


def judge(realisations: dict[str, list[Infant]]) -> dict[str, float | str]:
    if not all(abs(i.estimate) <= MAX_EFFECT for infants in realisations.values() for i in infants):
        return {"no_result": f"every effect must be a number of size at most {MAX_EFFECT:g}"}
    errors = {
        f"effect_mae_{name}": fmean(abs(i.estimate - i.effect) for i in infants)
        for name, infants in realisations.items()
    }
    root_pehe = fmean(
        math.sqrt(fmean((i.estimate - i.noise_free_effect) ** 2 for i in infants))
        for infants in realisations.values()
    )
    return {"effect_mae": fmean(errors.values()), "root_pehe": root_pehe, **errors}


def main() -> None:
    truth = json.loads(Path(os.environ["FMLBENCH_DATA"], "truth.json").read_text())
    splits: dict[str, dict[str, list[Infant]]] = {"val": {}, "test": {}}
    for name, rows in truth.items():
        try:
            estimates = read_estimates(f"effects-{name}.txt", len(rows))
        except ValueError as problem:
            print(json.dumps({"val": {"no_result": str(problem)}}))
            return
        for (split, effect, noise_free), estimate in zip(rows, estimates, strict=True):
            splits[split].setdefault(name, []).append(Infant(effect, noise_free, estimate))
    print(json.dumps({split: judge(realisations) for split, realisations in splits.items()}))


if __name__ == "__main__":
    main()
