"""The encoder, whose output the probe gets, and the projector, whose output the loss gets."""

from experiment import SETTINGS
from torch import Tensor, nn

PIXEL_MEAN = 0.47
PIXEL_SD = 0.26


def convolution(before: int, after: int, size: int = 3, stride: int = 1) -> nn.Module:
    layer = nn.Conv2d(before, after, size, stride, padding=size // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(after))


class Residual(nn.Module):
    def __init__(self, before: int, after: int, stride: int = 1) -> None:
        super().__init__()
        self.body = nn.Sequential(
            convolution(before, after, stride=stride), nn.ReLU(), convolution(after, after)
        )
        self.skip = nn.Identity() if stride == 1 else convolution(before, after, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        return (self.body(x) + self.skip(x)).relu()


def resnet18() -> list[nn.Module]:
    """With a 3 x 3 stem, and no pooling after it."""
    layers = [convolution(3, 64), nn.ReLU(), Residual(64, 64), Residual(64, 64)]
    for width in (128, 256, 512):
        layers += [Residual(width // 2, width, stride=2), Residual(width, width)]
    return layers


def three_layers() -> list[nn.Module]:
    layers = [convolution(3, 16, stride=2), nn.ReLU()]
    layers += [convolution(16, 64, stride=2), nn.ReLU()]
    return [*layers, convolution(64, 32), nn.ReLU()]


# The layers of each network, and the channels that they end in.
NETWORKS = {"resnet18": (resnet18, 512), "three_layers": (three_layers, 32)}


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        make_layers, self.features = NETWORKS[SETTINGS["network"]]
        self.layers = nn.Sequential(*make_layers())

    def forward(self, images: Tensor) -> Tensor:
        return self.layers((images - PIXEL_MEAN) / PIXEL_SD).mean(dim=(2, 3))


def projector(features: int) -> nn.Module:
    width, layers = SETTINGS["projector_width"], []
    for before in (features, width):
        layers += [nn.Linear(before, width), nn.BatchNorm1d(width), nn.ReLU()]
    return nn.Sequential(*layers, nn.Linear(width, width))
