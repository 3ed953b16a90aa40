"""Empirical risk minimisation: the mean loss over a batch from each domain."""

import torch
from experiment import DEVICE, SETTINGS
from torch import Tensor, nn
from torch.nn import functional as F

from method.augmentation import augment
from method.networks import classifier


def draw_batch(domains: list[tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor]:
    """Equally many images and labels of each domain, one domain after another."""
    images, labels = [], []
    for domain_images, domain_labels in domains:
        rows = torch.randint(len(domain_labels), (SETTINGS["batch_size"],))
        images.append(domain_images[rows])
        labels.append(domain_labels[rows])
    return torch.cat(images), torch.cat(labels)


def fit(domains: list[tuple[Tensor, Tensor]]) -> nn.Module:
    """From each domain's images (n, 3, side, side) and labels, a module that gives logits."""
    model = classifier().to(DEVICE, memory_format=torch.channels_last)
    optimizer = torch.optim.Adam(model.parameters(), lr=SETTINGS["learning_rate"])
    for step in range(SETTINGS["steps"]):
        images, labels = draw_batch(domains)
        loss = F.cross_entropy(model(augment(images)), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 100 == 0:
            print(f"step {step}: loss {loss.item():.3f}")
    return model
