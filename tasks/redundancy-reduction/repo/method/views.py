"""Random views of a batch of images, made on its device."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

MIN_AREA = 0.2
JITTER_CHANCE = 0.8
JITTER = 0.4  # of brightness, contrast and saturation
HUE_JITTER = 0.1  # of a turn
GREY_CHANCE = 0.2
BLUR_CHANCE = 0.5


def uniform(images: Tensor, low: float = 0.0, high: float = 1.0) -> Tensor:
    """One random number for each image, in the shape (n, 1, 1)."""
    return images.new_empty(len(images), 1, 1).uniform_(low, high)


def resampling(images: Tensor, share: Tensor) -> Tensor:
    """Matrices (n, side, side) that stretch a random window of a line of pixels to all of it."""
    side = images.shape[-1]
    pixels = torch.arange(side, device=images.device)
    places = share * (pixels[:, None] + 0.5) + (1 - share) * uniform(images, 0, side) - 0.5
    return (1 - (places.clamp(0, side - 1) - pixels).abs()).relu()


def blurring(images: Tensor) -> Tensor:
    """Matrices (n, side, side), of which some blur a line with a Gaussian three pixels wide."""
    pixels = torch.arange(images.shape[-1], device=images.device)
    neighbours = (pixels[:, None] - pixels).abs() == 1
    weight = (-0.5 / uniform(images, 0.1, 2.0) ** 2).exp() * (uniform(images) < BLUR_CHANCE)
    return F.normalize((pixels[:, None] == pixels) + weight * neighbours, p=1, dim=2)


def crop_flip_and_blur(images: Tensor) -> Tensor:
    area = uniform(images, MIN_AREA)
    aspect = uniform(images, math.log(3 / 4), math.log(4 / 3)).exp()
    blur = blurring(images)
    down = blur @ resampling(images, (area / aspect).sqrt().clamp(max=1))
    across = blur @ resampling(images, (area * aspect).sqrt().clamp(max=1))
    across = torch.where(uniform(images) < 0.5, across.flip(1), across)
    return down[:, None] @ images @ across.mT[:, None]


def recolour(images: Tensor) -> Tensor:
    """Jitter the brightness, contrast, saturation and hue of some images, and make some grey."""
    chosen = uniform(images) < JITTER_CHANCE
    brightness, contrast, saturation = (
        1 + chosen * uniform(images, -JITTER, JITTER) for _ in range(3)
    )
    saturation = saturation * (uniform(images) >= GREY_CHANCE)
    angle = 2 * math.pi * chosen * uniform(images, -HUE_JITTER, HUE_JITTER)
    # A colour keeps its grey part. The rest is scaled, and turned about the grey axis.
    eye = torch.eye(3, device=images.device)
    quarter_turn = (eye.roll(1, 0) - eye.roll(-1, 0)) / math.sqrt(3)
    mixing = 1 / 3 + saturation * (angle.cos() * (eye - 1 / 3) + angle.sin() * quarter_turn)
    x = mixing @ images.flatten(2)
    x = brightness * x.mean((1, 2), keepdim=True).lerp(x, contrast)
    return x.clamp(0, 1).view_as(images)


def random_view(images: Tensor) -> Tensor:
    return recolour(crop_flip_and_blur(images))
