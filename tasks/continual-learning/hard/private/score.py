"""The accuracy on all classes after the last context, as a mean over the two streams."""

from statistics import fmean

from hard_scoring import read_answers, report_answers
from scoring import TRUTH, Result

CLASSES = {"photos": 10, "characters": 200}


def judge(split: str) -> Result:
    accuracies = {}
    for stream, classes in CLASSES.items():
        answers = read_answers(f"{stream}.npy", TRUTH[stream].shape, classes).argmax(axis=1)
        accuracies[stream] = (answers == TRUTH[stream])[TRUTH[f"{stream}_split"] == split].mean()
    return {"accuracy": fmean(accuracies.values()), **accuracies}


if __name__ == "__main__":
    report_answers(judge)
