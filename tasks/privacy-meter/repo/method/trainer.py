"""Trains Privacy Meter's wide residual network with its trainer. This file is not editable."""

from experiment import DEVICE, SETTINGS
from models.wide_resnet import WideResNet
from torch import Tensor, nn
from torch.utils.data import DataLoader, TensorDataset
from trainers.default_trainer import train


class Centred(nn.Module):
    """Brings pixels to the range from -1 to 1, in which Privacy Meter trains."""

    def forward(self, images: Tensor) -> Tensor:
        return 2 * images - 1


def fit(images: Tensor, labels: Tensor) -> nn.Module:
    """From one half's images (n, 3, side, side) and labels, a module that gives logits."""
    centred = Centred()
    half = TensorDataset(centred(images).cpu(), labels.cpu())
    loader = DataLoader(half, SETTINGS["batch_size"], shuffle=True)
    configs = {name: SETTINGS[name] for name in ("epochs", "batch_size", "learning_rate")}
    configs |= {"device": str(DEVICE), "optimizer": "SGD", "weight_decay": 0}
    network = WideResNet(nin=3, nclass=10, depth=SETTINGS["depth"], width=SETTINGS["width"])
    return nn.Sequential(centred, train(network, loader, configs)).to(DEVICE)
