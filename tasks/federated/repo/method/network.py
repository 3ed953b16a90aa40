"""Two convolutions and a hidden layer, and their weights as one flat message."""

from collections.abc import Callable

import torch
from experiment import DEVICE, SETTINGS
from torch import Tensor, nn


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        first, second = SETTINGS["channels"]
        side = ((SETTINGS["side"] - 4) // 2 - 4) // 2
        self.layers = nn.Sequential(
            nn.Conv2d(3, first, 5),
            nn.MaxPool2d(2),
            nn.ReLU(),
            nn.Conv2d(first, second, 5),
            nn.MaxPool2d(2),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(second * side**2, SETTINGS["hidden"]),
            nn.ReLU(),
            nn.Linear(SETTINGS["hidden"], 10),
        )
        for each in self.parameters():
            if each.dim() > 1:
                nn.init.kaiming_normal_(each)
        self.to(DEVICE, memory_format=torch.channels_last)

    def forward(self, images: Tensor) -> Tensor:
        return self.layers(2 * images - 1)

    def weights(self) -> Tensor:
        return torch.cat([each.detach().flatten() for each in self.parameters()])

    def set_weights(self, weights: Tensor) -> None:
        parts = weights.split([each.numel() for each in self.parameters()])
        for each, part in zip(self.parameters(), parts, strict=True):
            each.data.copy_(part.view(each.shape))


def classifier(message: Tensor) -> Callable[[Tensor], Tensor]:
    """From the server's last broadcast, a function from images (n, 3, side, side) to logits."""
    network = Network()
    network.set_weights(message)
    network.eval()
    return network
