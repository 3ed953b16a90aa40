"""Accuracy in the unseen environment, above a floor on accuracy in the training environments.

Answering against the colour pays in the unseen environment. With its colours swapped, that
environment is the first training one, where each such answer costs exactly what it earned.
"""

from profiles import SETTINGS
from scoring import TRUTH, Result, accuracy, report, with_floor


def with_colours_swapped(unseen: float, split: str) -> Result:
    """Score the worse of the two colourings, or bound their difference, as the profile says."""
    swapped = accuracy((TRUTH["split"] == f"{split} swapped") & TRUTH["unseen"], classes=2)
    result: Result = {"swapped_accuracy": swapped, "swap_cost": unseen - swapped}
    if SETTINGS["swap_rule"] == "score the worse":
        return result | {"accuracy": min(unseen, swapped)}
    if unseen - swapped > (most := SETTINGS["max_swap_cost"]):
        return result | {"violation": f"swap_cost {unseen - swapped:.4f} is above {most}"}
    return result


def judge(split: str) -> Result:
    rows = TRUTH["split"] == split
    unseen = accuracy(rows & TRUTH["unseen"], classes=2)
    result: Result = {
        "accuracy": unseen,
        "training_environments_accuracy": accuracy(rows & ~TRUTH["unseen"], classes=2),
    }
    if "swap_rule" in SETTINGS:
        result |= with_colours_swapped(unseen, split)
    return with_floor(result, "training_environments_accuracy", SETTINGS["accuracy_floor"])


if __name__ == "__main__":
    report(judge)
