"""The network whose weights `fit` returns. The scorer runs it in evaluation mode."""

import torch
from torch import Tensor, nn


class Network(nn.Sequential):
    """Gives 10 logits for each image of a batch [n, 3, 32, 32] with pixels from 0 to 1."""

    def __init__(self) -> None:
        super().__init__(
            nn.Conv2d(3, 32, 4, stride=2, padding=1, bias=False),
            nn.MaxPool2d(2),
            nn.BatchNorm2d(32),
            nn.ReLU(),
            nn.Conv2d(32, 64, 3, padding=1, bias=False),
            nn.MaxPool2d(2),
            nn.BatchNorm2d(64),
            nn.ReLU(),
            nn.Conv2d(64, 64, 3, padding=1, bias=False),
            nn.BatchNorm2d(64),
            nn.ReLU(),
            nn.AvgPool2d(4),
            nn.Flatten(),
            nn.Linear(64, 10),
        )
        self.to(memory_format=torch.channels_last)

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = super().forward((images - 0.5).to(memory_format=torch.channels_last))
        return logits
