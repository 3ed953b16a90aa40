"""A wide residual network (Zagoruyko and Komodakis, 2016)."""

from torch import Tensor, nn


class Block(nn.Module):
    def __init__(self, before: int, after: int, stride: int) -> None:
        super().__init__()
        self.activate = nn.Sequential(nn.BatchNorm2d(before), nn.ReLU())
        self.residual = nn.Sequential(
            nn.Conv2d(before, after, 3, stride, padding=1, bias=False),
            nn.BatchNorm2d(after),
            nn.ReLU(),
            nn.Conv2d(after, after, 3, padding=1, bias=False),
        )
        reshapes = before != after or stride != 1
        self.projection = nn.Conv2d(before, after, 1, stride, bias=False) if reshapes else None

    def forward(self, x: Tensor) -> Tensor:
        activated = self.activate(x)
        return self.residual(activated) + (self.projection(activated) if self.projection else x)


def wide_resnet(blocks: int, channels: list[int], classes: int = 10) -> nn.Sequential:
    """`channels` are those of the first convolution, then of each group of `blocks` blocks."""
    width, *groups = channels
    layers: list[nn.Module] = [nn.Conv2d(3, width, 3, padding=1, bias=False)]
    for group, after in enumerate(groups):
        for block in range(blocks):
            layers.append(Block(width, after, stride=2 if group > 0 and block == 0 else 1))
            width = after
    layers += [nn.BatchNorm2d(width), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    return nn.Sequential(*layers, nn.Linear(width, classes))
