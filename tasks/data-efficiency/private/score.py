"""Accuracy on the queries of each split's episodes."""

from scoring import TRUTH, accuracy, report

if __name__ == "__main__":
    report(lambda split: {"accuracy": accuracy(TRUTH["split"] == split, classes=5)})
