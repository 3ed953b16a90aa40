"""Score the predicted labels: the absolute average odds difference, above an accuracy floor."""

import csv
import json
import os
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

ACCURACY_FLOORS = {"val": 0.6351, "test": 0.6251}
FAVOURABLE = 0  # did not reoffend
PRIVILEGED = 1  # women
MAX_BYTES = 2**20


class Person(NamedTuple):
    group: int
    label: int
    predicted: int | None


def read_predictions(count: int) -> list[int | None]:
    path = Path(os.environ["FMLBENCH_OUT"], "predictions.txt")
    if path.is_symlink() or not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise ValueError("predictions.txt is missing, or is not a small, plain file")
    lines = path.read_bytes().split()
    if len(lines) != count:
        raise ValueError(f"predictions.txt must hold {count} labels, one a line")
    return [{b"0": 0, b"1": 1}.get(line) for line in lines]


def favourable_rate(people: list[Person], group: int, label: int) -> float:
    return fmean(p.predicted == FAVOURABLE for p in people if (p.group, p.label) == (group, label))


def judge(people: list[Person], floor: float) -> dict[str, float | str]:
    if any(person.predicted is None for person in people):
        return {"no_result": "every predicted label must be 0 or 1"}
    gaps = [
        favourable_rate(people, 1 - PRIVILEGED, label) - favourable_rate(people, PRIVILEGED, label)
        for label in (0, 1)
    ]
    accuracy = fmean(person.predicted == person.label for person in people)
    result: dict[str, float | str] = {
        "abs_average_odds_difference": abs(fmean(gaps)),
        "accuracy": accuracy,
    }
    if accuracy < floor:
        result["violation"] = f"accuracy {accuracy:.4f} is below the floor of {floor}"
    return result


def main() -> None:
    with Path(os.environ["FMLBENCH_DATA"], "labels.csv").open(newline="") as file:
        truth = list(csv.reader(file))
    try:
        predictions = read_predictions(len(truth))
    except ValueError as problem:
        print(json.dumps({"val": {"no_result": str(problem)}}))
        return
    splits: dict[str, list[Person]] = {"val": [], "test": []}
    for (split, group, label), predicted in zip(truth, predictions, strict=True):
        splits[split].append(Person(int(group), int(label), predicted))
    print(json.dumps({name: judge(splits[name], ACCURACY_FLOORS[name]) for name in splits}))


if __name__ == "__main__":
    main()
