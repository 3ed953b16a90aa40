"""The final accuracy among all ten digits, averaged over the contexts, within a replay budget."""

from statistics import fmean

from profiles import SETTINGS
from scoring import TRUTH, Result, Unusable, accuracy, finite, read_array, report


def within_budget(result: Result, budget: int) -> Result:
    """Add the largest of the counts that train.py made, and a violation if it is over budget."""
    counts = read_array("kept.npy")
    if counts.shape != (5,):
        raise Unusable("kept.npy must be left as train.py wrote it")
    most = float(finite(counts, "kept.npy").max())
    result = result | {"most_kept_images": most}
    if most > budget:
        result["violation"] = f"the state keeps more than {budget} images of one context"
    return result


def judge(split: str) -> Result:
    rows, contexts = TRUTH["split"] == split, TRUTH["labels"] // 2 + 1
    each = {f"context_{n}_accuracy": accuracy(rows & (contexts == n), 10) for n in range(1, 6)}
    result: Result = {"accuracy": fmean(each.values()), **each}
    if "replay_budget" in SETTINGS:
        return within_budget(result, SETTINGS["replay_budget"])
    return result


if __name__ == "__main__":
    report(judge)
