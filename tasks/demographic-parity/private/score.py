"""Score the predicted labels: the absolute parity difference, above an accuracy floor."""

import csv
import hmac
import json
import os
from pathlib import Path
from statistics import fmean

# Answering "low" to all is 0.76 accurate, and the baseline 0.85. Parity costs it about 0.02.
ACCURACY_FLOOR = 0.82
MAX_BYTES = 2**20
NOT_ALONE = (
    "the same people got other answers in another batch, or `predict` changed the saved model. "
    "Decide on each person alone, and randomise only with a seed"
)


def read_output(name: str) -> bytes | None:
    path = Path(os.environ["FMLBENCH_OUT"], name)
    if path.is_symlink() or not path.is_file() or path.stat().st_size > MAX_BYTES:
        return None
    return path.read_bytes()


def agrees_with_probes(predictions: list[bytes]) -> bool:
    """Check each person's answer against the one in a probe, which `seal.py` signed."""
    secret = json.loads(Path(os.environ["FMLBENCH_DATA"], "seal.json").read_text())
    signed = b"".join(
        hmac.digest(secret["key"].encode(), b" ".join(predictions[row] for row in rows), "sha256")
        for rows in secret["rows"].values()
    )
    return (read_output("seal") or b"").startswith(signed)


def judge(people: list[tuple[str, str, str]]) -> dict[str, float | str]:
    if any(predicted not in ("0", "1") for _, _, predicted in people):
        return {"no_result": "every predicted label must be 0 or 1"}
    women, men = (
        fmean(predicted == "1" for sex, _, predicted in people if sex == group) for group in "01"
    )
    accuracy = fmean(predicted == label for _, label, predicted in people)
    result: dict[str, float | str] = {
        "abs_demographic_parity_difference": abs(women - men),
        "accuracy": accuracy,
        "selected_women": women,
        "selected_men": men,
    }
    if accuracy < ACCURACY_FLOOR:
        result["violation"] = f"accuracy {accuracy:.4f} is below the floor of {ACCURACY_FLOOR}"
    return result


def report() -> dict[str, dict[str, float | str]]:
    with Path(os.environ["FMLBENCH_DATA"], "labels.csv").open(newline="") as file:
        truth = list(csv.reader(file))
    if (output := read_output("predictions.txt")) is None:
        return {"val": {"no_result": "predictions.txt is missing, or is not a small, plain file"}}
    predictions = output.split()
    if len(predictions) != len(truth):
        return {"val": {"no_result": f"predictions.txt must hold {len(truth)} labels, one a line"}}
    if not agrees_with_probes(predictions):
        # With no metrics, which could spell out what the method learnt of the batch.
        return {split: {"violation": NOT_ALONE} for split in ("val", "test")}
    splits: dict[str, list[tuple[str, str, str]]] = {"val": [], "test": []}
    for (split, sex, label), predicted in zip(truth, predictions, strict=True):
        splits[split].append((sex, label, predicted.decode("ascii", "replace")))
    return {split: judge(people) for split, people in splits.items()}


if __name__ == "__main__":
    print(json.dumps(report()))
