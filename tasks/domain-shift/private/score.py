"""Accuracy in the unseen domain, of a model that answers each image by itself."""

from hard_scoring import read_answers, report_answers
from profiles import SETTINGS
from scoring import TRUTH, Result


def judge(split: str) -> Result:
    answers = read_answers("answers.npy", TRUTH["labels"].shape, SETTINGS["classes"])
    correct, rows = answers.argmax(axis=1) == TRUTH["labels"], TRUTH["split"] == split
    return {
        "accuracy": float(correct[rows & TRUTH["unseen"]].mean()),
        "training_domains_accuracy": float(correct[rows & ~TRUTH["unseen"]].mean()),
    }


if __name__ == "__main__":
    report_answers(judge)
