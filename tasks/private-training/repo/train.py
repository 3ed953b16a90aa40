"""DP-SGD (Abadi et al., 2016) on the private images. Nothing editable is imported or unpickled."""

import json
from pathlib import Path

import experiment
import numpy as np
import torch
from graph import per_example_gradients
from opacus.accountants.utils import get_noise_multiplier
from opacus.optimizers import DPOptimizer
from recipe import Recipe
from torch import Tensor

EPSILON = 8.0
DELTA = 1e-5
RENYI_ORDERS = [2, 2.5, 3, 3.5, 4, 4.5, 5, 6, 8, 16, 32]  # Opacus's own 151 take seconds
AT_ONCE = 256  # examples whose gradients are in memory together


def designed(name: str) -> Path:
    path: Path = experiment.OUT / name
    if path.is_symlink():  # it could lead to the private images
        raise ValueError(f"{name} must be a plain file")
    return path


def read_tensors(name: str) -> list[Tensor]:
    with np.load(designed(name), allow_pickle=False) as file:
        return [torch.from_numpy(file[key]).to(experiment.DEVICE) for key in file]


def main() -> None:
    design = json.loads(designed("design.json").read_text())
    recipe = Recipe(**design["recipe"])
    weights = [weight.float().requires_grad_() for weight in read_tensors("weights.npz")]
    gradients_of = per_example_gradients(design["calls"], read_tensors("constants.npz"))

    private = experiment.load("train")
    images, labels = private["images"], private["labels"]
    noise_seed, graph_seed = (private["keys"] + experiment.SEED).tolist()
    secret = torch.Generator(experiment.DEVICE).manual_seed(noise_seed)
    torch.manual_seed(graph_seed)
    rate, steps = min(1, recipe.batch_size / len(labels)), len(recipe.learning_rates)
    noise = get_noise_multiplier(
        target_epsilon=EPSILON,
        target_delta=DELTA,
        sample_rate=rate,
        steps=steps,
        alphas=RENYI_ORDERS,
    )
    print(f"{steps} steps, sampling rate {rate:.4f}, noise multiplier {noise:.4f}")
    optimizer = DPOptimizer(
        getattr(torch.optim, recipe.optimizer)(weights, **recipe.options),
        noise_multiplier=noise,
        max_grad_norm=recipe.clipping_norm,
        expected_batch_size=recipe.batch_size,
        generator=secret,
    )

    current = [weight.detach() for weight in weights]
    averages = [weight.clone() for weight in current]
    for learning_rate in recipe.learning_rates:
        optimizer.param_groups[0]["lr"] = learning_rate
        chosen = torch.rand(len(labels), generator=secret, device=experiment.DEVICE) < rate
        parts = chosen.nonzero()[:, 0].split(AT_ONCE)
        for number, rows in enumerate(parts, start=1):
            if len(rows):
                gradients = gradients_of(current, images[rows], labels[rows])
            else:
                gradients = [torch.zeros_like(weight)[None] for weight in current]
            for weight, gradient in zip(weights, gradients, strict=True):
                weight.grad_sample = gradient.nan_to_num(0, 0, 0)  # NaN would survive clipping
            optimizer.signal_skip_step(number < len(parts))
            optimizer.step()
            optimizer.zero_grad()
        for average, weight in zip(averages, current, strict=True):
            average.lerp_(weight, 1 - recipe.averaging)
    torch.save(averages, designed("trained.pt"))


if __name__ == "__main__":
    main()
