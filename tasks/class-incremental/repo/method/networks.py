"""Networks that turn images (n, 3, side, side) into features (n, width)."""

from torch import Tensor, nn
from torch.nn import functional as F


def convolution(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False), nn.BatchNorm2d(outputs)
    )


class Block(nn.Module):
    """A residual block. One that widens also halves the side, and pads its shortcut with zeros."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.added, self.stride = outputs - inputs, outputs // inputs
        self.branch = nn.Sequential(
            convolution(inputs, outputs, self.stride), nn.ReLU(), convolution(outputs, outputs)
        )

    def forward(self, maps: Tensor) -> Tensor:
        shortcut = F.pad(maps[..., :: self.stride, :: self.stride], (0, 0, 0, 0, 0, self.added))
        return F.relu(self.branch(maps) + shortcut)


def resnet32() -> tuple[nn.Module, int]:
    """ResNet-32 (He et al., 2016) for a side of 32, and the width of its features."""
    widths = [16] * 6 + [32] * 5 + [64] * 5
    layers = [convolution(3, 16), nn.ReLU(), *map(Block, widths, widths[1:])]
    return nn.Sequential(*layers, nn.AvgPool2d(8), nn.Flatten()), 64


def convnet() -> tuple[nn.Module, int]:
    """Three convolutions for a side of 16, and the width of their features."""
    layers = []
    for inputs, outputs in ((3, 16), (16, 32), (32, 64)):
        layers += [convolution(inputs, outputs), nn.MaxPool2d(2), nn.ReLU()]
    return nn.Sequential(*layers, nn.Flatten()), 256


NETWORKS = {"resnet32": resnet32, "convnet": convnet}
