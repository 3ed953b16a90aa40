"""Train the network by the clock, with whitened first filters, augmentation and smooth labels."""

import torch
from network import Network
from runner import clock
from torch import Tensor
from torch.nn import functional as F

TIME_SHARE = 0.95
BATCH_SIZE, PEAK_RATE, WARM_UP, WEIGHT_DECAY = 64, 1e-2, 0.15, 1.0
SHIFT, SMOOTHING = 4, 0.2


def whitening_filters(images: Tensor, count: int, side: int) -> Tensor:
    """The patches' main directions at about unit variance, each with both signs."""
    patches = F.unfold(images[:500], side, stride=side).transpose(0, 1).flatten(1)
    variances, directions = torch.linalg.eigh(patches.cov())
    filters = (directions / (variances + 1e-3).sqrt()).T[-count // 2 :]
    return torch.cat([filters, -filters]).view(count, 3, side, side)


def all_crops(images: Tensor) -> Tensor:
    """Every shift of every image and its mirror image, as [mirror, n, top, left, 32, 32, 3]."""
    padded = F.pad(images, (SHIFT,) * 4, mode="reflect").permute(0, 2, 3, 1)
    both = torch.stack([padded, padded.flip(2)]).contiguous()
    return both.unfold(2, 32, 1).unfold(3, 32, 1).movedim(4, -1)


def augmented(crops: Tensor, rows: Tensor) -> Tensor:
    """A random crop of each of the rows, with a random contrast and brightness."""
    count = len(rows)
    top, left = torch.randint(2 * SHIFT + 1, (2, count))
    batch = crops[torch.randint(2, (count,)), rows, top, left].permute(0, 3, 1, 2)
    contrast, brightness = torch.rand(2, count, 1, 1, 1) - 0.5
    return batch.sub_(0.5).mul_(1 + 0.6 * contrast).add_(0.5 + 0.2 * brightness)


def fit(images: Tensor, labels: Tensor, seconds: float) -> dict[str, Tensor]:
    network = Network()
    first = network[0].weight.requires_grad_(False)
    first.copy_(whitening_filters(images, len(first), first.shape[-1]))
    crops = all_crops(images)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
    for spent in clock(TIME_SHARE * seconds):
        rate = PEAK_RATE * min(spent / WARM_UP, (1 - spent) / (1 - WARM_UP))
        optimizer.param_groups[0]["lr"] = rate
        rows = torch.randint(len(images), (BATCH_SIZE,))
        logits = network(augmented(crops, rows))
        loss = F.cross_entropy(logits, labels[rows], label_smoothing=SMOOTHING)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return dict(network.state_dict())
