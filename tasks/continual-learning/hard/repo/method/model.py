"""Quantised class means of oriented gradients. The photos' means end as a linear discriminant."""

from functools import cache

import numpy as np
import torch
from runner import Predict
from torch import Tensor
from torch.nn import functional as F

WIDTH = {"characters": 39, "photos": 169}  # features, as many as the state has room for
BITS = {"characters": 1, "photos": 4}  # for each feature of a class mean
CENTRE_BITS, SCRIBBLES = 6, 2200


def edges(images: Tensor, angles: Tensor) -> Tensor:
    dy, dx = torch.gradient(images, dim=(2, 3))
    size, angles = (dx**2 + dy**2 + 1e-8).sqrt(), angles.deg2rad()[:, None, None]
    return size * ((dx * angles.cos() + dy * angles.sin()) / size).relu().square().square()


def waves(maps: Tensor, count: int) -> Tensor:
    """The slowest cosine components of each map, with more weight on the faster of them."""
    steps = torch.arange(side := maps.shape[-1])
    cosines = F.normalize(torch.cos(torch.pi * steps[:, None] * (steps + 0.5) / side))
    speeds, order = (steps[:, None] ** 2 + steps**2).flatten().sort(stable=True)
    return ((cosines @ maps @ cosines.T).flatten(2)[..., order] * (1 + speeds.sqrt()))[..., :count]


def strokes(images: Tensor) -> Tensor:
    """Centre each drawing, bring it to one size, and say where its lines run in four directions."""
    places = torch.linspace(-31 / 32, 31 / 32, 32)
    ink = F.normalize(torch.stack([images.sum((1, 2)), images.sum((1, 3))], 1), p=1, dim=2)
    middle = ink @ places
    spread = ink @ places**2 - middle**2
    size = 2.2 * spread.lerp(spread.flip(1), 0.3).sqrt()
    grid = F.affine_grid(torch.cat([size.diag_embed(), middle[..., None]], 2), images.shape, False)
    sides = edges(F.grid_sample(images, grid, align_corners=False), torch.arange(0, 360, 45))
    maps = F.avg_pool2d(F.avg_pool2d(sides[:, :4] + sides[:, 4:], 2), 3, 1, 1).sqrt()
    return waves(F.normalize(maps.flatten(1)).view_as(maps), 26).flatten(1)


def shapes(images: Tensor) -> Tensor:
    grey = images.mean(1, keepdim=True)
    lines = F.avg_pool2d(edges(grey, torch.arange(-90, 270, 30)), 2)
    lines /= F.avg_pool2d(lines.mean(1, keepdim=True), 5, 1, 2, count_include_pad=False) + 0.005
    colours = torch.cat([grey, 2 * (images[:, :1] - images[:, 2:]), 3 * (images[:, 1:2] - grey)], 1)
    borders = torch.stack(torch.gradient(colours, dim=(2, 3))).square().sum(0).sqrt()
    maps = [F.avg_pool2d(lines[:, :7], 2).sqrt(), 3 * F.avg_pool2d(borders, 4).sqrt()]
    return waves(torch.cat([*maps, 2 * F.avg_pool2d(colours, 4)], 1), 13).flatten(1)


def statistics(seen: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """The class means, and the shrunken covariance within classes."""
    classes, rows = labels.unique(return_inverse=True)
    means = torch.stack([seen[labels == label].mean(0) for label in classes])
    within = (seen - means[rows]).T.cov()
    return means, within + 0.3 * within.diag().mean() * torch.eye(len(within))


@cache
def projection() -> Tensor:
    """The directions that best tell random scribbles apart. They take no room in the state."""
    noise = torch.randn(5, SCRIBBLES, 4, 3, 2, generator=torch.Generator().manual_seed(0))
    knots = 0.2 * noise[0, :, :, :1] + 0.3 * noise[1] + 0.1 * noise[2:]  # 3 copies of 4 curves
    t = torch.linspace(0, 1, 20)[:, None]
    points = torch.cat([(1 - t) ** 2, 2 * t * (1 - t), t**2], 1) @ knots
    seen = []
    for batch in points.view(-1, 80, 2, 1).split(100):
        ink = (1 - (14 * batch + 15.5 - torch.arange(32)).abs()).relu()
        seen.append(strokes((ink[:, :, 0].mT @ ink[:, :, 1]).clamp(max=1)[:, None]))
    means, within = statistics(torch.cat(seen), torch.arange(SCRIBBLES).repeat(3))
    whiten = torch.linalg.cholesky(within).inverse().T
    return whiten @ torch.linalg.eigh((means @ whiten).T.cov())[1][:, -WIDTH["characters"] :]


def features(stream: str, images: Tensor) -> Tensor:
    if stream == "characters":
        return strokes(images) @ projection()
    return torch.cat([shapes(batch) + shapes(batch.flip(3)) for batch in images.split(50)])


def pack(values: Tensor, bits: int) -> bytes:
    """Round to equal steps of the size that errs least. The first two bytes hold that size."""
    half, flat = 2 ** (bits - 1), values.flatten().numpy()
    steps = np.abs(flat).max() / half * np.linspace(0.2, 1, 20)[:, None]
    codes = np.floor(flat / steps).clip(-half, half - 1)
    best = np.square((codes + 0.5) * steps - flat).sum(1).argmin()
    digits = (codes[best, :, None].astype(int) + half) >> np.arange(bits) & 1
    return bytes(steps[best].astype(np.float16)) + bytes(np.packbits(digits))


def unpack(state: bytes, rows: int, width: int, bits: int) -> tuple[Tensor, bytes]:
    """The values that `pack` wrote at the start of `state`, and the rest of it."""
    end = 2 + (rows * width * bits + 7) // 8
    digits = np.unpackbits(np.frombuffer(state[2:end], np.uint8), count=rows * width * bits)
    codes = digits.reshape(rows, width, bits) @ 2 ** np.arange(bits) - 2 ** (bits - 1)
    return torch.tensor((codes + 0.5) * np.frombuffer(state[:2], np.float16)).float(), state[end:]


def recall(stream: str, state: bytes) -> tuple[Tensor, Tensor]:
    """The first context's centre, and each class mean's offset from it."""
    centre, state = unpack(state, 1, WIDTH[stream], CENTRE_BITS)
    means = torch.empty(0, WIDTH[stream])
    while state:
        more, state = unpack(state, 2 if stream == "photos" else 40, WIDTH[stream], BITS[stream])
        means = torch.cat([means, more])
    return centre, means


def learn(stream: str, state: bytes, images: Tensor, labels: Tensor, seconds: float) -> bytes:
    means, within = statistics(features(stream, images), labels)
    state = state or pack(means.mean(0), CENTRE_BITS)
    centre, earlier = recall(stream, state)
    if stream == "characters" or labels.max() < 9:
        return state + pack(means - centre, BITS[stream])
    means = torch.cat([earlier, means - centre])
    state = pack(torch.linalg.solve(within, (means - means.mean(0)).T).T, BITS[stream])
    weights, _ = unpack(state, 10, WIDTH[stream], BITS[stream])
    return state + pack(-(weights * (centre + (means + means.mean(0)) / 2)).sum(1), 12)


def classifier(stream: str, state: bytes) -> Predict:
    if stream == "characters":
        centre, means = recall(stream, state)
        return lambda images: (features(stream, images) - centre) @ F.normalize(means).T
    weights, state = unpack(state, 10, WIDTH[stream], BITS[stream])
    biases, _ = unpack(state, 1, 10, 12)
    return lambda images: features(stream, images) @ weights.T + biases
