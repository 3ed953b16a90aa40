"""The mean of the clients' accuracies, if no message was too long.

Clients differ only in their mix of classes. So each one's accuracy is estimated from all held-out
images, weighted by that mix, and no held-out image has a client whose identity could leak.
"""

import numpy as np
from profiles import SETTINGS
from scoring import TRUTH, Result, Unusable, accuracy, finite, read_array, report


def conduct() -> Result:
    """What train.py recorded of the parties, with a violation if a message was too long."""
    record, limit = read_array("record.npy"), SETTINGS["message_floats"]
    if record.shape != (2,):
        raise Unusable("record.npy must be left as train.py wrote it")
    longest, confined = finite(record, "record.npy").tolist()
    result: Result = {"longest_message": longest, "confined": confined}
    if longest > limit:
        result["violation"] = f"a message held more than {limit} numbers"
    return result


def judge(split: str) -> Result:
    rows, counts = TRUTH["split"] == split, TRUTH["counts"]
    classes = counts.shape[1]
    by_class = np.array([accuracy(rows & (TRUTH["labels"] == n), classes) for n in range(classes)])
    by_client = counts @ by_class / counts.sum(axis=1)
    return {
        "accuracy": float(by_client.mean()),
        "worst_client_accuracy": float(by_client.min()),
        "balanced_accuracy": float(by_class.mean()),
        **conduct(),
    }


if __name__ == "__main__":
    report(judge)
