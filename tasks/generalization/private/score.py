"""Accuracy in the unseen environment, above a floor on accuracy in the training environments."""

from profiles import SETTINGS
from scoring import TRUTH, Result, accuracy, report, with_floor


def judge(split: str) -> Result:
    rows = TRUTH["split"] == split
    result = {
        "accuracy": accuracy(rows & TRUTH["unseen"], classes=2),
        "training_environments_accuracy": accuracy(rows & ~TRUTH["unseen"], classes=2),
    }
    return with_floor(result, "training_environments_accuracy", SETTINGS["accuracy_floor"])


if __name__ == "__main__":
    report(judge)
