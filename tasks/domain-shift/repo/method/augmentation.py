"""Random crops, flips and changes of colour, drawn for each image of a batch apart."""

import torch
from torch import Tensor
from torch.nn import functional as F

SMALLEST_AREA = 0.7
JITTER = 0.3
GREY_SHARE = 0.1


def uniform(images: Tensor, low: float, high: float) -> Tensor:
    """One random number for each image, in the shape (n, 1, 1, 1)."""
    return images.new_empty(len(images), 1, 1, 1).uniform_(low, high)


def grey(images: Tensor) -> Tensor:
    return (images * images.new_tensor([0.299, 0.587, 0.114]).view(3, 1, 1)).sum(1, keepdim=True)


def crop_and_flip(images: Tensor) -> Tensor:
    area, aspect = uniform(images, SMALLEST_AREA, 1), (4 / 3) ** uniform(images, -1, 1)
    width, height = (area * aspect).sqrt().clamp(max=1), (area / aspect).sqrt().clamp(max=1)
    x, y = (1 - width) * uniform(images, -1, 1), (1 - height) * uniform(images, -1, 1)
    width, zero = torch.where(uniform(images, 0, 1) < 0.5, width, -width), torch.zeros_like(x)
    maps = torch.cat([width, zero, x, zero, height, y], dim=1).view(-1, 2, 3)
    grid = F.affine_grid(maps, list(images.shape), align_corners=False)
    return F.grid_sample(images, grid, padding_mode="border", align_corners=False)


def turn_hue(images: Tensor) -> Tensor:
    """Rotate the colours about the axis of greys."""
    angle, axis = 2 * torch.pi * uniform(images, -JITTER, JITTER), images.mean(1, keepdim=True)
    across = (images.roll(1, dims=1) - images.roll(-1, dims=1)) / 3**0.5
    return axis + (images - axis) * angle.cos() + across * angle.sin()


def jitter_colours(images: Tensor) -> Tensor:
    """Change the brightness, contrast, saturation and hue."""
    brightness, contrast, saturation = (uniform(images, 1 - JITTER, 1 + JITTER) for _ in range(3))
    images = (images * brightness).clamp(0, 1)
    images = torch.lerp(grey(images).mean(dim=(2, 3), keepdim=True), images, contrast)
    return turn_hue(torch.lerp(grey(images), images, saturation)).clamp(0, 1)


def augment(images: Tensor) -> Tensor:
    images = jitter_colours(crop_and_flip(images))
    return torch.where(uniform(images, 0, 1) < GREY_SHARE, grey(images), images)
