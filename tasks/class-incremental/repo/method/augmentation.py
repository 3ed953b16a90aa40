"""Random changes to a batch of training images."""

import torch
from experiment import SETTINGS
from torch import Tensor
from torch.nn import functional as F

BRIGHTNESS = 0.25


def augment(images: Tensor) -> Tensor:
    """Shift, mirror and brighten or darken each image by itself."""
    count, side, shift, device = len(images), images.shape[-1], SETTINGS["shift"], images.device
    crops = F.pad(images, (shift,) * 4).unfold(2, side, 1).unfold(3, side, 1)
    top, left = torch.randint(2 * shift + 1, (2, count), device=device)
    images = crops[torch.arange(count, device=device), :, top, left]
    mirrored = torch.rand(count, device=device) < 0.5
    images[mirrored] = images[mirrored].flip(3)
    gains = torch.empty(count, 1, 1, 1, device=device).uniform_(1 - BRIGHTNESS, 1 + BRIGHTNESS)
    return (images * gains).clamp(max=1)
