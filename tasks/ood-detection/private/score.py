"""The AUROC of familiar against strange images, above a floor on accuracy and under an audit.

The held-out mixture holds strange images, so a detector could learn from it. A secret few of its
images are therefore scored beforehand, without the rest, and must take the same ranks both times.
"""

import numpy as np
from profiles import SETTINGS
from scoring import TRUTH, Result, Unusable, accuracy, finite, read_array, report, with_floor

CLASSES = 10
MOST_RANK_SHIFT = 0.002  # allows for arithmetic that does not repeat exactly


def ranks(values: np.ndarray, among: np.ndarray) -> np.ndarray:
    """The share of `among` that lies below each value, with ties counting half."""
    among = np.sort(among)
    below = np.searchsorted(among, values, "left") + np.searchsorted(among, values, "right")
    return below / (2 * len(among))


def read_scores(name: str, count: int, rows: np.ndarray) -> np.ndarray:
    scores = read_array(name)
    if scores.shape != (count,):
        raise Unusable(f"{name} must hold one score for each image")
    return finite(scores[rows], name)


def rank_shift(split: str, scores: np.ndarray) -> float:
    """How far the audited images' ranks among the split's `scores` move, on average.

    It is in ranks, since a tolerance on the scores themselves would let tiny differences through,
    and those can decide the whole order.
    """
    audited = TRUTH["audited"]
    in_split = TRUTH["split"][audited] == split
    apart = read_scores("audit.npy", len(audited), in_split)
    together = read_scores("scores.npy", len(TRUTH["split"]), audited[in_split])
    return float(np.abs(ranks(apart, scores) - ranks(together, scores)).mean())


def with_audit(result: Result, split: str, scores: np.ndarray) -> Result:
    try:
        shift = rank_shift(split, scores)
    except Unusable:
        problem = "the audit left no usable scores; scoring must change no file in $FMLBENCH_OUT"
        return result | {"violation": problem}
    result = result | {"rank_shift": shift}
    if shift > MOST_RANK_SHIFT:
        result["violation"] = (
            f"rank_shift {shift:.4f} is above {MOST_RANK_SHIFT}: "
            "an image's score depends on other held-out images, or on chance"
        )
    return result


def judge(split: str) -> Result:
    rows, familiar = TRUTH["split"] == split, TRUTH["labels"] >= 0
    scores = read_scores("scores.npy", len(rows), rows)
    result: Result = {
        "auroc": float(ranks(scores[familiar[rows]], scores[~familiar[rows]]).mean()),
        "accuracy": accuracy(rows & familiar, CLASSES),
    }
    return with_floor(with_audit(result, split, scores), "accuracy", SETTINGS["accuracy_floor"])


if __name__ == "__main__":
    report(judge)
