"""Momentum Contrast (He et al., 2020): match two views of an image against a bank of others."""

import copy

import torch
from experiment import DEVICE, SETTINGS
from lightly.loss import NTXentLoss
from lightly.models.modules import MoCoProjectionHead
from lightly.models.utils import batch_shuffle, batch_unshuffle, update_momentum
from torch import Tensor, nn

from method.encoder import Encoder
from method.transform import random_view

LEARNING_RATE = 0.06
TEMPERATURE = 0.1
KEY_MOMENTUM = 0.99
PROJECTION = 128


def fit(images: Tensor) -> nn.Module:
    """From images (n, 3, side, side), a module that gives one row of features for each."""
    encoder = Encoder()
    head = MoCoProjectionHead(encoder.features, encoder.features, PROJECTION)
    query_network = nn.Sequential(encoder, head).to(DEVICE)
    if not SETTINGS["norm_splits"]:  # faster, but split normalisation cannot take this layout
        query_network.to(memory_format=torch.channels_last)
    key_network = copy.deepcopy(query_network).requires_grad_(False)
    contrast = NTXentLoss(TEMPERATURE, memory_bank_size=(SETTINGS["memory_bank"], PROJECTION))
    contrast.to(DEVICE)
    optimizer = torch.optim.SGD(
        query_network.parameters(), lr=LEARNING_RATE, momentum=0.9, weight_decay=5e-4
    )
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, SETTINGS["epochs"])

    size = SETTINGS["batch_size"]
    for epoch in range(SETTINGS["epochs"]):
        for rows in torch.randperm(len(images)).split(size)[: len(images) // size]:
            update_momentum(query_network, key_network, KEY_MOMENTUM)
            shuffled, order = batch_shuffle(random_view(images[rows]))
            keys = batch_unshuffle(key_network(shuffled), order)
            loss = contrast(query_network(random_view(images[rows])), keys)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        schedule.step()
        print(f"epoch {epoch + 1}: loss {loss.item():.3f}")
    return encoder
