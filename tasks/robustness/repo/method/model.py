"""The classifier: two convolutions and two dense layers."""

from experiment import SETTINGS
from torch import nn


def build_model() -> nn.Module:
    (first, second), hidden = SETTINGS["channels"], SETTINGS["hidden"]
    pooled_side = (SETTINGS["side"] - 4) // 2
    return nn.Sequential(
        nn.Conv2d(1, first, 3),
        nn.ReLU(),
        nn.Conv2d(first, second, 3),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Dropout(SETTINGS["dropout"] / 2),
        nn.Flatten(),
        nn.Linear(second * pooled_side**2, hidden),
        nn.ReLU(),
        nn.Dropout(SETTINGS["dropout"]),
        nn.Linear(hidden, 10),
    )
