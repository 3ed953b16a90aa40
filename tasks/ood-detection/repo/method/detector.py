"""An image is as familiar as its likeliest class is probable (Hendrycks and Gimpel, 2017)."""

from torch import Tensor, nn

from method.resnet import ResNet
from method.training import train


class Detector(nn.Module):
    def __init__(self, network: ResNet) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Each image's class, and its score, which is higher for a more familiar image."""
        logits = self.network(images)
        return logits.argmax(dim=1), logits.softmax(dim=1).amax(dim=1)


def fit(images: Tensor, labels: Tensor) -> nn.Module:
    """From the training images (n, 3, side, side) and their labels, a detector."""
    return Detector(train(images, labels))
