"""DP-InstaHide (Borgnia et al., 2021): train on mixtures of images, with noise added."""

import numpy as np
import torch
from art.defences.preprocessor import Mixup
from art.defences.trainer import DPInstaHideTrainer
from art.estimators.classification import PyTorchClassifier
from experiment import SETTINGS
from torch import nn

from method.model import build_model

BATCH_SIZE = 128


def as_float32(images: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Under NumPy 2, ART's Mixup returns float64."""
    return images.astype(np.float32), labels.astype(np.float32)


def fit(images: np.ndarray, labels: np.ndarray) -> nn.Module:
    """From images (n, 1, side, side) and labels, some poisoned, a module that gives logits."""
    model = build_model().to(memory_format=torch.channels_last)
    classifier = PyTorchClassifier(
        model,
        loss=nn.CrossEntropyLoss(),
        optimizer=torch.optim.Adam(model.parameters(), lr=SETTINGS["learning_rate"]),
        input_shape=images.shape[1:],
        nb_classes=10,
        clip_values=(0, 1),
        preprocessing=None,
    )
    trainer = DPInstaHideTrainer(
        classifier,
        augmentations=[Mixup(num_classes=10, num_mix=2), as_float32],
        noise="laplacian",
        scale=SETTINGS["noise_scale"],
    )
    one_hot = np.eye(10, dtype=np.float32)[labels]
    trainer.fit(images, one_hot, batch_size=BATCH_SIZE, nb_epochs=SETTINGS["epochs"])
    return model
