"""The mean accuracy on the style that each model never saw."""

from hard_scoring import read_answers, report_answers
from scoring import TRUTH, Result

STYLES = ("paintings", "cartoons", "photographs", "sketches")


def judge(split: str) -> Result:
    right = read_answers("logits.npy", TRUTH["labels"].shape, 7).argmax(axis=2) == TRUTH["labels"]
    by_style = right[:, TRUTH["split"] == split].mean(axis=1)
    return {"accuracy": by_style.mean(), **dict(zip(STYLES, by_style, strict=True))}


if __name__ == "__main__":
    report_answers(judge)
