"""Fit the model on the three training domains."""

import experiment

# isort: split
import allow_torchvision  # noqa: F401
import torch
from method.algorithm import fit


def main() -> None:
    train = experiment.load("train")
    sizes = train["domains"].bincount().tolist()  # the rows are in the order of their domains
    domains = zip(train["images"].split(sizes), train["labels"].split(sizes), strict=True)
    torch.save(fit(list(domains)), experiment.OUT / "model.pt")


if __name__ == "__main__":
    main()
