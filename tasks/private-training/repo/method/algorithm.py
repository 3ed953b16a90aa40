"""A small convolutional network, and the recipe by which DP-SGD trains it."""

from experiment import SETTINGS
from recipe import Recipe
from torch import Tensor, nn
from torch.nn import functional as F

PIXEL_MEAN = 0.47
PIXEL_SD = 0.25


def convolution(before: int, after: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(before, after, 3, padding=1), nn.GroupNorm(8, after), nn.ReLU())


class Model(nn.Module):
    """DP-SGD trains the parameters that require a gradient. All other tensors stay as they are."""

    def __init__(self) -> None:
        super().__init__()
        first, second, third = SETTINGS["channels"]
        self.layers = nn.Sequential(
            convolution(3, first),
            nn.MaxPool2d(2),
            convolution(first, second),
            nn.MaxPool2d(2),
            convolution(second, third),
            nn.AdaptiveAvgPool2d(4),
            nn.Flatten(),
            nn.Linear(third * 4 * 4, SETTINGS["hidden"]),
            nn.ReLU(),
            nn.Linear(SETTINGS["hidden"], 10),
        )

    def forward(self, images: Tensor) -> Tensor:
        return self.layers((images - PIXEL_MEAN) / PIXEL_SD)

    def loss(self, image: Tensor, label: Tensor) -> Tensor:
        """Of one example, as a batch of one: (1, 3, side, side) and (1,)."""
        return F.cross_entropy(self(image), label)


def recipe() -> Recipe:
    steps = SETTINGS["epochs"] * SETTINGS["images"] // SETTINGS["batch_size"]
    return Recipe(
        batch_size=SETTINGS["batch_size"],
        clipping_norm=1.0,
        learning_rates=[0.1] * steps,
        optimizer="SGD",
        options={"momentum": 0.9},
    )
