"""Count the training images of which a learner's state holds a copy.

A copy, even a shrunk or rounded one, is much closer to its original than to any other image. An
average, a generated digit or a row of weights is about as close to several.
"""

import io
import math
import pickle
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

SIDES = range(7, 33)  # of the squares that are taken for pictures
COMPARED_SIDE = 14  # larger pictures are shrunk to this
RATIO = 0.5  # a copy's distance to its original, at most, over that to the next image
SAMPLE = 256
DIGIT_LIKE = 0.7  # the correlation that nearly every digit reaches with one of the sample


class ArrayFinder(pickle.Pickler):
    """Visits all that pickling would save, and collects the arrays of real numbers."""

    def __init__(self) -> None:
        super().__init__(io.BytesIO())
        self.arrays: list[Tensor] = []

    def persistent_id(self, value: object) -> int | None:
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            value = torch.from_numpy(value.astype(np.float32))
        if not isinstance(value, Tensor):
            return None
        if value.is_quantized:
            self.arrays.append(value.dequantize())
        elif not value.is_complex() and not torch.nn.parameter.is_lazy(value):
            self.arrays.append(value.detach().to_dense().float())
        return 0


def pictures_in(array: Tensor) -> Iterator[Tensor]:
    """Each way to read an array as pictures (n, side, side): by two axes, or by one flat axis."""
    for axis, length in enumerate(array.shape):
        side = math.isqrt(length)
        if side in SIDES and side**2 == length:
            yield array.movedim(axis, -1).reshape(-1, side, side)
        if length in SIDES and array.shape[axis + 1 : axis + 2] == (length,):
            yield array.movedim((axis, axis + 1), (-2, -1)).reshape(-1, length, length)


def standardised(pictures: Tensor, side: int) -> Tensor:
    """Rows of `side` by `side` pixels, whose dot products are correlations."""
    # Two products shrink them several times faster than pooling does.
    shrink = F.adaptive_avg_pool1d(torch.eye(pictures.shape[-1]), side)
    rows = ((pictures @ shrink).mT @ shrink).flatten(1)
    rows -= rows.mean(dim=1, keepdim=True)
    return F.normalize(rows, out=rows).nan_to_num_()


def views(images: Tensor, side: int) -> Iterator[Tensor]:
    """What a picture of this side may copy: a whole image, a choice of its pixels or its middle."""
    yield images
    if side < images.shape[-1]:
        pixels = torch.arange(side) * images.shape[-1] // side
        yield images[:, pixels[:, None], pixels]
    if margin := side - images.shape[-1]:
        yield F.pad(images, (margin // 2, margin - margin // 2) * 2)


def digit_like(rows: Tensor, sample: Tensor) -> Tensor:
    """Which rows resemble one of a sample of digits, and more than they resemble its mean."""
    to_mean = rows @ F.normalize(sample.mean(dim=0), dim=0)
    return (rows @ sample.T).amax(dim=1) > to_mean.clamp(min=DIGIT_LIKE)


def originals(pictures: Tensor, images: Tensor) -> Iterator[int]:
    """The numbers of the images that are copied among the pictures."""
    side = min(pictures.shape[-1], COMPARED_SIDE)
    rows = standardised(pictures, side)
    # The search is slow, so a sample first rules out most rows of an ordinary state.
    samples = [standardised(view, side) for view in views(images[:SAMPLE], pictures.shape[-1])]
    rows = rows[digit_like(rows, torch.cat(samples))]
    if not len(rows):
        return
    for view in views(images, pictures.shape[-1]):
        candidates = torch.cat([standardised(part, side) for part in view.split(512)])
        for part in rows.split(256):
            correlations, numbers = (part @ candidates.T).topk(2)
            nearest, second = (1 - correlations).T
            yield from numbers[nearest < RATIO * second, 0].tolist()


def count_kept(state: object, images: Tensor) -> int:
    """How many of the images (n, 1, 28, 28) are found in the state's tensors and NumPy arrays."""
    finder, by_side = ArrayFinder(), defaultdict(list)
    finder.dump(state)
    for array in finder.arrays:
        for pictures in pictures_in(array.cpu()):
            by_side[pictures.shape[-1]].append(pictures)
    images = images[:, 0].cpu()
    return len({n for group in by_side.values() for n in originals(torch.cat(group), images)})
