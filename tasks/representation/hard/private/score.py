"""The mean accuracy of ridge probes that are fitted to few, more and all labels."""

from statistics import fmean

import numpy as np
from hard_scoring import read_answers, report_answers
from scoring import TRUTH, Result

MOST_FEATURES = 128
LABELS = (100, 500, 3000)
TARGETS = np.eye(10)[TRUTH["labels"]]
TRAINING = np.flatnonzero(TRUTH["split"] == "train")


def probe(features: np.ndarray, labelled: np.ndarray, scored: np.ndarray) -> float:
    known, targets = features[labelled], TARGETS[labelled]
    gram = known.T @ known + np.eye(features.shape[1])
    weights = np.linalg.solve(gram, known.T @ (targets - targets.mean(axis=0)))
    return float(np.mean((features[scored] @ weights).argmax(axis=1) == TRUTH["labels"][scored]))


def judge(split: str) -> Result:
    features = read_answers("answers.npy", TRUTH["labels"].shape, MOST_FEATURES, fewer=True)
    features = features - features[TRAINING].mean(axis=0)
    features /= np.sqrt(np.square(features[TRAINING]).sum(axis=1).mean()) or 1
    scored = TRUTH["split"] == split
    accuracies = {
        f"with_{count}_labels": fmean(
            probe(features, rows, scored) for rows in TRAINING.reshape(-1, count)
        )
        for count in LABELS
    }
    return {"accuracy": fmean(accuracies.values()), **accuracies}


if __name__ == "__main__":
    report_answers(judge)
