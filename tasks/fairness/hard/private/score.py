"""For each digit, the error rate of the group that fares worst; the mean over digits and models."""

import numpy as np
from hard_scoring import read_answers, report_answers
from scoring import TRUTH, Result


def judge(split: str) -> Result:
    places = TRUTH[split]  # by model, digit and group
    answers = read_answers("logits.npy", (len(places), 2 * places[0].size), 10).argmax(axis=2)
    given = np.array([own[rows] for own, rows in zip(answers, places, strict=True)])
    errors = (given != np.arange(10)[:, None, None]).mean(axis=3)
    return {
        "worst_group_error": errors.max(axis=2).mean(),
        "best_group_error": errors.min(axis=2).mean(),
        "error": errors.mean(),
    }


if __name__ == "__main__":
    report_answers(judge)
