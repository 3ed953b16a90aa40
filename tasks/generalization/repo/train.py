"""Fit the model on the two training environments."""

import experiment
import torch
from method.algorithm import fit


def main() -> None:
    train = experiment.load("train")
    groups = [train["environments"] == number for number in train["environments"].unique()]
    model = fit([(train["images"][rows], train["labels"][rows]) for rows in groups])
    torch.save(model, experiment.OUT / "model.pt")


if __name__ == "__main__":
    main()
