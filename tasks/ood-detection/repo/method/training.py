"""Train the classifier by cross-entropy, on mirrored and shifted images."""

import torch
from experiment import DEVICE, SETTINGS
from torch import Tensor
from torch.nn import functional as F

from method.resnet import ResNet

CUTS = (0.5, 0.75, 0.9)  # the shares of all steps at which the rate falls tenfold


def augmented(images: Tensor, shift: int) -> Tensor:
    """Mirror half of the images, and shift each by up to `shift` pixels."""
    count, side, device = len(images), images.shape[-1], images.device
    mirrored = torch.rand(count, 1, 1, 1, device=device) < 0.5
    padded = F.pad(torch.where(mirrored, images.flip(3), images), [shift] * 4)
    windows = padded.unfold(2, side, 1).unfold(3, side, 1)
    top, left = torch.randint(2 * shift + 1, (2, count), device=device)
    return windows[torch.arange(count, device=device), :, top, left]


def train(images: Tensor, labels: Tensor) -> ResNet:
    network = ResNet(**SETTINGS["network"])
    network.to(DEVICE, memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(
        network.parameters(), lr=SETTINGS["rate"], momentum=0.9, weight_decay=5e-4
    )
    batches = [
        rows
        for _ in range(SETTINGS["epochs"])
        for rows in torch.randperm(len(labels)).split(SETTINGS["batch_size"])
    ]
    cuts = [round(share * len(batches)) for share in CUTS]
    schedule = torch.optim.lr_scheduler.MultiStepLR(optimizer, cuts, gamma=0.1)
    for rows in batches:
        loss = F.cross_entropy(network(augmented(images[rows], SETTINGS["shift"])), labels[rows])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    print(f"last training loss {loss.item():.4f}")
    network.eval()
    return network
