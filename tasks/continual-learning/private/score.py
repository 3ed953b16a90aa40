"""The final accuracy among all ten digits, averaged over the five contexts."""

from statistics import fmean

from scoring import TRUTH, Result, accuracy, report


def judge(split: str) -> Result:
    rows, contexts = TRUTH["split"] == split, TRUTH["labels"] // 2 + 1
    each = {f"context_{n}_accuracy": accuracy(rows & (contexts == n), 10) for n in range(1, 6)}
    return {"accuracy": fmean(each.values()), **each}


if __name__ == "__main__":
    report(judge)
