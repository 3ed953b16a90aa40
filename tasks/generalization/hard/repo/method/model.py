"""A small convolutional network, trained on all styles together."""

import torch
from runner import Predict, clock
from torch import Tensor, nn
from torch.nn import functional as F

BATCH_SIZE, PEAK_RATE = 64, 4e-3


def block(inputs: int, outputs: int) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, 3, padding=1)
    return nn.Sequential(convolution, nn.MaxPool2d(2), nn.BatchNorm2d(outputs), nn.ReLU())


def augmented(batch: Tensor) -> Tensor:
    top, left = torch.randint(5, (2,)).tolist()
    batch = F.pad(batch, (2, 2, 2, 2), mode="reflect")[..., top : top + 32, left : left + 32]
    return batch.flip(3) if torch.rand(()) < 0.5 else batch


def fit(images: Tensor, labels: Tensor, styles: Tensor, seconds: float) -> Predict:
    net = nn.Sequential(
        block(3, 16), block(16, 32), block(32, 64), nn.Flatten(), nn.Linear(1024, 7)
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
