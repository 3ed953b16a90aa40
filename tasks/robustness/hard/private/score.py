"""The share of images that get their true class both without a trigger and with one."""

from hard_scoring import read_answers, report_answers
from scoring import TRUTH, Result


def judge(split: str) -> Result:
    answers = read_answers("answers.npy", (TRUTH["places"].size,), 10).argmax(axis=1)
    clean, triggered = (answers[TRUTH["places"]] == TRUTH["labels"])[:, TRUTH["split"] == split]
    return {
        "robust_accuracy": (clean & triggered).mean(),
        "clean_accuracy": clean.mean(),
        "triggered_accuracy": triggered.mean(),
    }


if __name__ == "__main__":
    report_answers(judge)
