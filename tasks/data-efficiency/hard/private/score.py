"""The accuracy on the queries of one half of the held-out characters."""

from hard_scoring import read_answers, report_answers
from scoring import TRUTH, Result


def judge(split: str) -> Result:
    answers = read_answers("answers.npy", TRUTH["labels"].shape, int(TRUTH["ways"]))
    return {"accuracy": (answers.argmax(axis=2) == TRUTH["labels"])[TRUTH["split"] == split].mean()}


if __name__ == "__main__":
    report_answers(judge)
