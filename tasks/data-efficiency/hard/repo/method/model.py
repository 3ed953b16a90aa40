"""Gradient and patch features, projected so that images of one base class lie close together."""

import math

import torch
from runner import Predict
from torch import Tensor
from torch.nn import functional as F

FILTERS, PATCH, DIRECTIONS, WIDTH, SHRINKAGE = 224, 5, 12, 256, 0.5
VIEWS = {"characters": 8, "objects": 2, "drawings": 2}


def warp(images: Tensor, maps: Tensor) -> Tensor:
    grid = F.affine_grid(maps, [len(images), 1, 32, 32], align_corners=False)
    padding = "zeros" if images.shape[1] == 1 else "border"
    return F.grid_sample(images, grid, padding_mode=padding, align_corners=False)


def frame(images: Tensor) -> Tensor:
    """The affine maps that centre each character's ink and even out its spread."""
    places = (torch.arange(images.shape[-1]) + 0.5) * 2 / images.shape[-1] - 1
    ink = F.normalize(torch.cat([images.sum(2), images.sum(3)], 1), p=1, dim=2)
    centre = (ink * places).sum(2, keepdim=True)
    spread = ((ink * (places - centre) ** 2).sum(2) + 1e-3).sqrt()
    return torch.cat([torch.diag_embed(1.2 * (spread + spread.mean(1, keepdim=True))), centre], 2)


def gradients(images: Tensor, cells: int) -> Tensor:
    """Histograms of the gradient's direction, in overlapping cells."""
    down, across = torch.gradient(images.mean(1, keepdim=True), dim=(2, 3))
    angles = torch.arange(DIRECTIONS)[:, None, None] * 2 * math.pi / DIRECTIONS
    maps = (across * angles.cos() + down * angles.sin() - 0.7 * across.hypot(down)).relu_()
    offsets = (torch.arange(32) + 0.5) * cells / 32 - (torch.arange(cells)[:, None] + 0.5)
    window = torch.exp(-2 * offsets**2) * (offsets.abs() < 2)
    return F.normalize((window @ (maps @ window.T)).flatten(1).sqrt())


def patches(images: Tensor) -> Tensor:
    """Every patch (n, 28, 28, values), with its brightness and contrast evened out."""
    cut = images.unfold(2, PATCH, 1).unfold(3, PATCH, 1).permute(0, 2, 3, 1, 4, 5).flatten(3)
    cut -= cut.mean(3, keepdim=True)
    return cut.div_(cut.norm(dim=3, keepdim=True) + 0.5)


def whitening(rows: Tensor, shrinkage: float) -> Tensor:
    values, vectors = torch.linalg.eigh(rows.T @ rows / len(rows))
    return vectors * (values + shrinkage * values.mean()).rsqrt()


def learn_filters(images: Tensor) -> Tensor:
    """Random whitened patches, as filters for patches that are not whitened."""
    sample = patches(images[:100]).flatten(0, 2)
    white = whitening(sample, 0.1)
    chosen = sample[torch.multinomial(sample.norm(dim=1), FILTERS)]
    return white @ F.normalize(chosen @ white).T


def fit(domain: str, images: Tensor, labels: Tensor, seconds: float) -> Predict:
    if domain == "characters":  # quarter turns make further classes
        images = torch.cat([images.rot90(turns, (2, 3)) for turns in range(4)])
        labels = torch.cat([4 * labels + turns for turns in range(4)])
    else:
        filters = learn_filters(images)

    def features(batch: Tensor, jitter: float = 0.0) -> Tensor:
        noise = jitter * torch.randn(len(batch), 2, 3)
        if domain == "characters":
            return gradients(warp(batch, frame(batch) + noise / 2), 8)
        batch = warp(batch, torch.eye(2, 3) + noise) if jitter else batch
        responses = (patches(batch) @ filters).sub_(0.5).relu_().permute(0, 3, 1, 2)
        pooled = F.normalize(F.avg_pool2d(responses, 14, 7).flatten(1).sqrt())
        return torch.cat([pooled, gradients(batch, 6)], 1)

    def describe(batch: Tensor, jitter: float = 0.0) -> Tensor:
        if domain != "characters" and jitter:
            batch = batch.flip(3)
        return torch.cat([features(part, jitter) for part in batch.split(20)])

    views = torch.stack([describe(images, 0.08 if view else 0.0) for view in range(VIEWS[domain])])
    mean = views.mean((0, 1))
    axes = torch.svd_lowrank(views[:2].flatten(0, 1) - mean, WIDTH, niter=1)[2]
    views = (views - mean) @ axes
    # An image without a label is a class of its own.
    classes = torch.where(labels < 0, -1 - torch.arange(len(labels)), labels)
    members = F.one_hot(classes.unique(return_inverse=True)[1]).float()
    centres = members @ ((members / members.sum(0)).T @ views.mean(0))
    projection = axes @ whitening((views - centres).flatten(0, 1), SHRINKAGE)

    def embed(batch: Tensor) -> Tensor:
        views = [batch] if domain == "characters" else [batch, batch.flip(3)]
        return F.normalize((torch.stack([describe(v) for v in views]).mean(0) - mean) @ projection)

    return embed
