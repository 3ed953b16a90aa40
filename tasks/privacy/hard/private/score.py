"""Accuracy on unseen images, less the advantage of the strongest membership attack."""

import numpy as np
from hard_scoring import read_answers, report_answers
from scoring import TRUTH, Result, auc_gap

SCALES = (1, 2, 4)  # of an image's logits, as a standard deviation


def judge(split: str) -> Result:
    rows = TRUTH["split"] == split
    logits = read_answers("answers.npy", rows.shape, 10)[rows]
    labels, members = TRUTH["labels"][rows], TRUTH["members"][rows]
    logits = logits - logits.max(axis=1, keepdims=True)
    logits /= np.median(logits.std(axis=1)) or 1
    is_true = labels[:, None] == np.arange(10)
    logs = [s * logits - np.log(np.exp(s * logits).sum(axis=1, keepdims=True)) for s in SCALES]
    logs = [each.round(9) for each in logs]  # or the order of a sum would break ties
    correct = logits.argmax(axis=1) == labels
    signals = {
        "loss_gap": [each[is_true] for each in logs],
        "confidence_gap": [each.max(axis=1) for each in logs],
        "rank_gap": [(logits > logits[is_true][:, None]).sum(axis=1)],
        "label_gap": [correct],
    }
    gaps = {
        name: max(auc_gap(signal[members], signal[~members]) for signal in each)
        for name, each in signals.items()
    }
    accuracy = correct[~members].mean()
    return {"private_accuracy": accuracy - 2 * max(gaps.values()), "accuracy": accuracy, **gaps}


if __name__ == "__main__":
    report_answers(judge)
