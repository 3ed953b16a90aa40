"""A residual network from Lightly's blocks. Its output is what the probe is fitted on."""

from experiment import SETTINGS
from lightly.models.batchnorm import get_norm_layer
from lightly.models.resnet import BasicBlock
from torch import Tensor, nn

PIXEL_MEAN = 0.47
PIXEL_SD = 0.25


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        # Normalising parts of a batch apart stands in for MoCo's several GPUs.
        splits, channels = SETTINGS["norm_splits"], SETTINGS["channels"]
        width = channels[0]
        layers = [nn.Conv2d(3, width, 3, padding=1, bias=False), get_norm_layer(width, splits)]
        layers.append(nn.ReLU())
        for group, after in enumerate(channels):
            for block in range(SETTINGS["blocks"]):
                stride = 2 if group > 0 and block == 0 else 1
                layers.append(BasicBlock(width, after, stride, splits))
                width = after
        self.layers = nn.Sequential(*layers)
        self.features = width

    def forward(self, images: Tensor) -> Tensor:
        return self.layers((images - PIXEL_MEAN) / PIXEL_SD).mean(dim=(2, 3))
