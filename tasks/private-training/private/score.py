"""Accuracy on the held-out images. The stages, not the scorer, keep the privacy budget."""

from scoring import TRUTH, accuracy, report

if __name__ == "__main__":
    report(lambda split: {"accuracy": accuracy(TRUTH["split"] == split, classes=10)})
