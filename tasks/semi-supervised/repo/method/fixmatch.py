"""FixMatch (Sohn et al., 2020): a confident guess on a weak view is a strong view's label."""

import math

import torch
from experiment import DEVICE, SETTINGS
from torch import Tensor, nn
from torch.nn import functional as F

from method.networks import new_network
from method.views import strong_view, weak_view

LEARNING_RATE = 0.03
WEIGHT_DECAY = 5e-4
UNLABELLED_WEIGHT = 1.0
ALIGNMENT_RATE = 0.02


class Guesser:
    """Gives unlabelled images their labels, from the network that is being trained."""

    def __init__(self, network: nn.Module, unlabelled: Tensor) -> None:
        self.network, self.unlabelled = network, unlabelled
        self.mean_guess = torch.ones(SETTINGS["classes"], device=DEVICE) / SETTINGS["classes"]

    @torch.no_grad()
    def batch(self) -> tuple[Tensor, Tensor, Tensor]:
        """Random unlabelled images, their guessed labels, and a mask of the guesses to trust."""
        rows = torch.randint(len(self.unlabelled), (SETTINGS["unlabelled_batch"],))
        images = self.unlabelled[rows]
        chances = self.network(weak_view(images)).softmax(dim=1)
        if SETTINGS["align"]:  # hold back the classes that have lately been guessed most
            self.mean_guess.lerp_(chances.mean(dim=0), ALIGNMENT_RATE)
            chances = F.normalize(chances / self.mean_guess, p=1, dim=1)
        confidence, guesses = chances.max(dim=1)
        return images, guesses, confidence >= SETTINGS["threshold"]


def fit(images: Tensor, labels: Tensor, unlabelled: Tensor) -> nn.Module:
    """Return a module that maps images (n, colours, side, side) to scores (n, classes)."""
    network, steps = new_network(images.shape[1]), SETTINGS["steps"]
    guesser = Guesser(network, unlabelled)
    optimizer = torch.optim.SGD(
        network.parameters(), LEARNING_RATE, momentum=0.9, weight_decay=WEIGHT_DECAY, nesterov=True
    )
    for step in range(steps):
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * math.cos(7 / 16 * math.pi * step / steps)
        rows = torch.randint(len(images), (SETTINGS["labelled_batch"],))
        others, guesses, trusted = guesser.batch()
        logits = network(torch.cat([weak_view(images[rows]), strong_view(others)]))
        losses = F.cross_entropy(logits, torch.cat([labels[rows], guesses]), reduction="none")
        labelled_loss = losses[: len(rows)].mean()
        unlabelled_loss = (losses[len(rows) :] * trusted).mean()
        optimizer.zero_grad()
        (labelled_loss + UNLABELLED_WEIGHT * unlabelled_loss).backward()
        optimizer.step()
        if (step + 1) % max(1, steps // 8) == 0:
            print(
                f"step {step + 1}: labelled loss {labelled_loss.item():.3f}, unlabelled loss "
                f"{unlabelled_loss.item():.3f}, share trusted {trusted.float().mean().item():.2f}"
            )
    return network
