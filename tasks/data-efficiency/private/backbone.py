"""The frozen backbone: trained here to classify the training classes, or FEAT's published one."""

import importlib
import math
import os
import sys
from itertools import pairwise

import numpy as np
import torch
from image_classes import MINI_IMAGENET
from profiles import SETTINGS
from torch import Tensor, nn
from torch.nn import functional as F

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
PUBLISHED_WEIGHTS = MINI_IMAGENET / "feat_resnet12_mini_imagenet.pth"
IMAGENET_MEAN = torch.tensor([0.485, 0.456, 0.406], device=DEVICE).view(3, 1, 1)
IMAGENET_SD = torch.tensor([0.229, 0.224, 0.225], device=DEVICE).view(3, 1, 1)


def as_input(images: np.ndarray) -> Tensor:
    pixels = torch.tensor(np.ascontiguousarray(images), device=DEVICE) / 255
    return (pixels - IMAGENET_MEAN) / IMAGENET_SD if images.shape[1] == 3 else pixels


def conv4() -> nn.Module:
    layers: list[nn.Module] = []
    for before, after in pairwise([1, 16, 32, 64, 64]):
        convolution = nn.Conv2d(before, after, 3, padding=1)
        layers += [convolution, nn.MaxPool2d(2), nn.BatchNorm2d(after), nn.ReLU()]
    return nn.Sequential(*layers, nn.Flatten())


def resnet12() -> nn.Module:
    sys.path.insert(0, os.environ["FMLBENCH_SOURCE"])
    importlib.import_module("allow_torchvision")
    from easyfsl.modules import build_from_checkpoint, feat_resnet12

    if PUBLISHED_WEIGHTS.exists():
        return build_from_checkpoint.feat_resnet12_from_checkpoint(PUBLISHED_WEIGHTS, "cpu")
    return feat_resnet12()


def shifted_and_flipped(photos: Tensor) -> Tensor:
    side = photos.shape[-1]
    top, left = torch.randint(2 * (side // 10) + 1, (2,)).tolist()
    padded = F.pad(photos, (side // 10,) * 4, mode="reflect")
    shifted = padded[..., top : top + side, left : left + side]
    flipped = torch.rand(len(photos), 1, 1, 1, device=DEVICE) < 0.5
    return torch.where(flipped, shifted.flip(3), shifted)


def frozen_backbone(images: np.ndarray, labels: np.ndarray) -> nn.Module:
    torch.manual_seed(0)
    if SETTINGS["backbone"] == "conv4":
        torch.set_num_threads(1)  # the same features, however many cores there are
    backbone = {"conv4": conv4, "resnet12": resnet12}[SETTINGS["backbone"]]().to(DEVICE)
    if PUBLISHED_WEIGHTS.exists():
        return backbone.eval()

    head = nn.Linear(embed(backbone.eval(), images[:1]).shape[1], int(labels.max()) + 1)
    model = nn.Sequential(backbone, head).to(DEVICE, memory_format=torch.channels_last).train()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9, weight_decay=5e-4)
    count = math.ceil(len(labels) / SETTINGS["batch_size"])
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, SETTINGS["epochs"] * count)
    for _ in range(SETTINGS["epochs"]):
        for rows in np.array_split(torch.randperm(len(labels)).numpy(), count):
            batch = as_input(images[rows])
            batch = shifted_and_flipped(batch) if batch.shape[1] == 3 else batch
            loss = F.cross_entropy(model(batch), torch.tensor(labels[rows], device=DEVICE))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
    return backbone.eval()


def embed(backbone: nn.Module, images: np.ndarray) -> np.ndarray:
    batches = np.array_split(images, math.ceil(len(images) / 256))
    with torch.no_grad():
        return torch.cat([backbone(as_input(batch)) for batch in batches]).cpu().numpy()
