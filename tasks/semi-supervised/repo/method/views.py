"""Random views of a batch, made on its device. Only photographs are mirrored and recoloured."""

import torch
from experiment import DEVICE, SETTINGS
from torch import Tensor
from torch.nn import functional as F

PHOTOGRAPHS = SETTINGS["dataset"] == "cifar-100"
SHIFT = 2 / 8 if PHOTOGRAPHS else 1 / 8  # of half the side
STRONG_DISTORTION = 0.2
JITTER = 0.4  # of brightness, contrast and saturation
GREY_CHANCE = 0.3


def noise(*shape: int) -> Tensor:
    """Uniform numbers from -1 to 1."""
    return 2 * torch.rand(shape, device=DEVICE) - 1


def warp(images: Tensor, distortion: float) -> Tensor:
    """Shift each image, and map it by a matrix within `distortion` of the identity."""
    reach = torch.tensor([distortion, distortion, SHIFT], device=DEVICE)
    affine = torch.eye(2, 3, device=DEVICE) + reach * noise(len(images), 2, 3)
    if PHOTOGRAPHS:
        affine[:, 0] *= noise(len(images), 1).sign()
    grid = F.affine_grid(affine, images.shape, align_corners=False)
    padding = "reflection" if PHOTOGRAPHS else "zeros"
    return F.grid_sample(images, grid, padding_mode=padding, align_corners=False)


def recolour(images: Tensor) -> Tensor:
    """Change each image's brightness, contrast and saturation, and turn some grey."""
    brightness, contrast, saturation = 1 + JITTER * noise(3, len(images), 1, 1, 1)
    saturation = torch.where(torch.rand_like(saturation) < GREY_CHANCE, 0, saturation)
    x = images * brightness
    x = x.mean(dim=(1, 2, 3), keepdim=True).lerp(x, contrast)
    return x.mean(dim=1, keepdim=True).lerp(x, saturation).clamp(0, 1)


def weak_view(images: Tensor) -> Tensor:
    return warp(images, SETTINGS["weak_distortion"])


def strong_view(images: Tensor) -> Tensor:
    warped = warp(images, STRONG_DISTORTION)
    return recolour(warped) if PHOTOGRAPHS else warped
