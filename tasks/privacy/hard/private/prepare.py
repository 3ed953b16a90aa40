"""Train on half of the images. The scorer gets all of them, and how easy each one is."""

import numpy as np
import torch
from preparing import SECRET, halves, save, shuffled_cifar10
from torch import Tensor
from torch.nn import functional as F

MEMBERS = 3000
FILTERS, SIDE, PENALTY = 64, 6, 300


def patch_features(images: Tensor) -> Tensor:
    """Pooled responses to whitened patches that are drawn from the images."""
    patches = F.unfold(images[SECRET.permutation(len(images))[:500]], SIDE, stride=SIDE)
    patches = patches.transpose(1, 2).flatten(0, 1)
    patches = patches - patches.mean(1, keepdim=True)
    variances, directions = torch.linalg.eigh(patches.T.cov())
    whiten = directions / (variances + 3e-3).sqrt() @ directions.T
    filters = F.normalize(patches[SECRET.permutation(len(patches))[:FILTERS]] @ whiten) @ whiten
    filters = filters.view(FILTERS, 3, SIDE, SIDE)
    pooled = []
    for batch in images.split(50):
        responses = F.conv2d(batch.to(memory_format=torch.channels_last), filters, stride=2)
        pooled.append(F.adaptive_avg_pool2d(responses.abs(), 4).sqrt().flatten(1))
    features = torch.cat(pooled)
    return (features - features.mean(0)) / features.std(0)


def easiness(images: Tensor, labels: Tensor) -> Tensor:
    """Each image's margin under a ridge regression on all other images, members or not."""
    features, targets = patch_features(images), F.one_hot(labels) - 0.1
    solved = features @ (features.T @ features + PENALTY * torch.eye(features.shape[1])).inverse()
    leverage = (solved * features).sum(1, keepdim=True)
    left_out = (solved @ (features.T @ targets) - leverage * targets) / (1 - leverage)
    logits, is_true = 6 * left_out, targets > 0
    return logits[is_true] - logits.masked_fill(is_true, -torch.inf).logsumexp(1)


if __name__ == "__main__":
    torch.set_num_threads(1)
    images, labels = shuffled_cifar10()
    save("train", images=images[:MEMBERS], labels=labels[:MEMBERS])
    save(
        "truth",
        images=images,
        labels=labels,
        easiness=easiness(torch.from_numpy(images) / 255, torch.from_numpy(labels)).numpy(),
        split=np.concatenate([np.full(MEMBERS, "member"), halves(len(labels) - MEMBERS)]),
        shift=SECRET.choice([-3, -2, -1, 1, 2, 3], 2),
    )
