"""A residual network for small images (He, Zhang, Ren and Sun, 2016)."""

from torch import Tensor, nn

CLASSES = 10


def standardised(images: Tensor) -> Tensor:
    return (images - 0.47) / 0.25


def convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs)
    )


class Block(nn.Module):
    """Two convolutions and a shortcut. A block that widens also halves the image's side."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = 1 if inputs == outputs else 2
        self.branch = nn.Sequential(
            convolution(inputs, outputs, 3, stride), nn.ReLU(), convolution(outputs, outputs)
        )
        self.shortcut = nn.Identity() if stride == 1 else convolution(inputs, outputs, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        return (self.branch(x) + self.shortcut(x)).relu()


class ResNet(nn.Module):
    """Gives logits: a stem, `blocks` blocks of each width, and a linear head on a pooled grid."""

    def __init__(self, blocks: int, channels: list[int], stem_pool: int, grid: int) -> None:
        super().__init__()
        widths = [width for width in channels for _ in range(blocks)]
        self.stem = nn.Sequential(convolution(3, widths[0]), nn.MaxPool2d(stem_pool), nn.ReLU())
        self.body = nn.Sequential(
            *map(Block, [widths[0], *widths], widths), nn.AdaptiveAvgPool2d(grid), nn.Flatten()
        )
        self.head = nn.Linear(widths[-1] * grid**2, CLASSES)

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.body(self.stem(standardised(images))))
