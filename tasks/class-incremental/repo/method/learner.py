"""iCaRL (Rebuffi, Kolesnikov, Sperl and Lampert, 2017).

The network learns from the new classes and the exemplars together, and distils what it answered
before. An image gets the class whose exemplars have the nearest mean feature.
"""

import copy

import torch
from experiment import SETTINGS
from torch import Tensor, nn
from torch.nn import functional as F

from method.augmentation import augment
from method.networks import NETWORKS

TEMPERATURE = 2.0


def herd(features: Tensor, count: int) -> Tensor:
    """Choose rows one by one, so that the mean of those chosen stays near the mean of all."""
    offsets = features - features.mean(dim=0)
    total, chosen = torch.zeros_like(offsets[0]), list[int]()
    for _ in range(min(count, len(features))):
        distances = (offsets + total).norm(dim=1)
        distances[chosen] = torch.inf
        chosen.append(int(distances.argmin()))
        total += offsets[chosen[-1]]
    return torch.tensor(chosen, device=features.device)


class Learner(nn.Module):
    """Pickled between phases, so every attribute counts towards the size of the state."""

    means: Tensor

    def __init__(self) -> None:
        super().__init__()
        network, width = NETWORKS[SETTINGS["network"]]()
        self.network = network.to(memory_format=torch.channels_last)
        self.head = nn.Linear(width, SETTINGS["classes"])
        self.register_buffer("means", torch.empty(0, width))

    def forward(self, images: Tensor) -> Tensor:
        """A score for each class seen so far."""
        return self.embed(images) @ self.means.T

    def features(self, images: Tensor) -> Tensor:
        return self.network((4 * images - 2).contiguous(memory_format=torch.channels_last))

    @torch.no_grad()
    def embed(self, images: Tensor) -> Tensor:
        return F.normalize(torch.cat([self.features(batch) for batch in images.split(100)]))

    def learn(self, images: Tensor, labels: Tensor) -> Tensor:
        """Train on the exemplars and the new images, and return the rows to keep as exemplars."""
        known, classes = len(self.means), int(labels.max()) + 1
        self.fit(images, labels, known, classes)
        features, each = self.eval().embed(images), SETTINGS["exemplars"] // classes
        kept = []
        for label in range(classes):
            rows = (labels == label).nonzero()[:, 0]
            # An old class's exemplars arrive in the order in which they were chosen.
            kept.append(rows[:each] if label < known else rows[herd(features[rows], each)])
        self.means = F.normalize(torch.stack([features[rows].mean(dim=0) for rows in kept]))
        return torch.cat(kept)

    def fit(self, images: Tensor, labels: Tensor, known: int, classes: int) -> None:
        plan = SETTINGS["later" if known else "first"]
        teacher = copy.deepcopy(self).eval()
        optimizer = torch.optim.SGD(
            self.parameters(), SETTINGS["rate"], momentum=0.9, weight_decay=plan["decay"]
        )
        schedule = torch.optim.lr_scheduler.MultiStepLR(optimizer, plan["cuts"], gamma=0.1)
        self.train()
        for _ in range(plan["epochs"]):
            for rows in torch.randperm(len(labels)).split(SETTINGS["batch_size"]):
                batch = augment(images[rows])
                logits = self.head(self.features(batch))[:, :classes]
                loss = F.cross_entropy(logits, labels[rows])
                if known:
                    with torch.no_grad():
                        before = teacher.head(teacher.features(batch))[:, :known]
                    targets = (before / TEMPERATURE).softmax(dim=1)
                    loss = loss + F.cross_entropy(logits[:, :known] / TEMPERATURE, targets)
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
            schedule.step()
        print(f"{classes} classes, {len(labels)} images: last loss {loss.item():.4f}")
