"""Random views of a batch, made on its device: crop, flip, colour jitter and greyscale."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

MIN_AREA = 0.08
JITTER_CHANCE = 0.8
JITTER = 0.4  # of brightness, contrast and saturation
HUE_JITTER = 0.1  # of a turn
GREY_CHANCE = 0.2


def uniform(images: Tensor, low: float = 0.0, high: float = 1.0) -> Tensor:
    """One number for each image, shaped to broadcast."""
    return low + (high - low) * torch.rand(len(images), 1, 1, 1, device=images.device)


def grey(images: Tensor) -> Tensor:
    return 0.299 * images[:, :1] + 0.587 * images[:, 1:2] + 0.114 * images[:, 2:]


def crop_and_flip(images: Tensor) -> Tensor:
    area = uniform(images, MIN_AREA)
    aspect = uniform(images, math.log(3 / 4), math.log(4 / 3)).exp()
    width, height = (area * aspect).sqrt().clamp(max=1), (area / aspect).sqrt().clamp(max=1)
    x, y = (1 - width) * uniform(images, -1), (1 - height) * uniform(images, -1)
    flip, zero = uniform(images, -1).sign(), torch.zeros_like(x)
    affine = torch.cat([width * flip, zero, x, zero, height, y], dim=1).view(-1, 2, 3)
    grid = F.affine_grid(affine, images.shape, align_corners=False)
    return F.grid_sample(images, grid, padding_mode="border", align_corners=False)


def jitter(images: Tensor) -> Tensor:
    x = images * uniform(images, 1 - JITTER, 1 + JITTER)
    x = grey(x).mean((2, 3), keepdim=True).lerp(x, uniform(images, 1 - JITTER, 1 + JITTER))
    x = grey(x).lerp(x, uniform(images, 1 - JITTER, 1 + JITTER))
    # Hue: a rotation about the grey axis.
    angle, mean = 2 * math.pi * uniform(images, -HUE_JITTER, HUE_JITTER), x.mean(1, keepdim=True)
    across = (x.roll(1, dims=1) - x.roll(-1, dims=1)) / math.sqrt(3)
    return (mean + angle.cos() * (x - mean) + angle.sin() * across).clamp(0, 1)


def random_view(images: Tensor) -> Tensor:
    x = crop_and_flip(images)
    x = torch.where(uniform(x) < JITTER_CHANCE, jitter(x), x)
    return torch.where(uniform(x) < GREY_CHANCE, grey(x), x)
