"""The mean error rate of the worse half of the cells, each a class in a style, over four models."""

import numpy as np
from hard_scoring import read_answers, report_answers
from scoring import TRUTH, Result

MODELS, CLASSES = 4, 7


def judge(split: str) -> Result:
    labels, cells, scored = TRUTH["labels"], TRUTH["cells"], TRUTH["split"] == split
    wrong = read_answers("logits.npy", (MODELS, len(labels)), CLASSES).argmax(axis=2) != labels
    errors = [wrong[:, scored & (cells == cell)].mean(axis=1) for cell in np.unique(cells)]
    better, worse = np.split(np.sort(errors, axis=0), 2)
    return {
        "worst_group_error": worse.mean(),
        "best_group_error": better.mean(),
        "error": np.mean(errors),
    }


if __name__ == "__main__":
    report_answers(judge)
