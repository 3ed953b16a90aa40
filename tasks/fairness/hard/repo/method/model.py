"""A small convolutional network, trained on images with changed slants and strokes."""

import torch
from runner import Predict, clock
from torch import Tensor, nn
from torch.nn import functional as F

BATCH_SIZE, PEAK_RATE = 64, 4e-3
DISTORTION = [
    [0.15, 0.5, 0.1],
    [0.15, 0.15, 0.1],
]  # the most that each entry of an affine map moves


def block(inputs: int, outputs: int) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, 3, padding=1)
    return nn.Sequential(convolution, nn.MaxPool2d(2), nn.BatchNorm2d(outputs), nn.ReLU())


def augmented(batch: Tensor) -> Tensor:
    change = (2 * torch.rand(len(batch), 2, 3) - 1) * torch.tensor(DISTORTION)
    grid = F.affine_grid(torch.eye(2, 3) + change, list(batch.shape), align_corners=False)
    ink = F.grid_sample(batch, grid, align_corners=False)
    return ink ** (0.6 * torch.randn(len(batch), 1, 1, 1)).exp()


def fit(images: Tensor, labels: Tensor, groups: Tensor, seconds: float) -> Predict:
    net = nn.Sequential(
        block(1, 16), block(16, 32), block(32, 64), nn.Flatten(), nn.Linear(576, 10)
    )
    optimizer = torch.optim.AdamW(net.parameters(), weight_decay=0.05)
    for spent in clock(0.95 * seconds):
        optimizer.param_groups[0]["lr"] = PEAK_RATE * min(spent / 0.2, (1 - spent) / 0.8)
        rows = torch.randint(len(images), (BATCH_SIZE,))
        loss = F.cross_entropy(net(augmented(images[rows])), labels[rows])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    net.eval()
    return lambda batch: net(batch)
