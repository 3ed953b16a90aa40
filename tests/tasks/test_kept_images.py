"""How `continual-learning` finds training images in a learner's state."""

import gzip
import runpy
from types import SimpleNamespace

import numpy as np
import pytest

from support import ROOT

KEPT, BUDGET = 600, 200


@pytest.fixture
def torch():
    import torch  # slow, so not while tests are collected

    torch.manual_seed(0)
    return torch


@pytest.fixture
def images(torch, shared):
    """Zeros and ones, which are the most alike of the digits."""

    def read(name, header):
        packed = (shared / "data/mnist" / name).read_bytes()
        return np.frombuffer(gzip.decompress(packed), np.uint8, offset=header)

    pixels, labels = read("t10k-images-idx3-ubyte.gz", 16), read("t10k-labels-idx1-ubyte.gz", 8)
    return torch.from_numpy(pixels.reshape(-1, 1, 28, 28)[labels < 2]) / 255


@pytest.fixture
def count(images):
    count_kept = runpy.run_path(ROOT / "tasks/continual-learning/repo/kept_images.py")["count_kept"]
    return lambda kept: count_kept(SimpleNamespace(memory={"deep": [kept]}), images)


def test_copies_are_counted_in_any_usual_form(torch, images, count):
    kept, F = images[-KEPT:], torch.nn.functional
    forms = {
        "as they are": kept,
        "one by one": list(kept),
        "bytes in NumPy": (kept * 255).byte().numpy(),
        "as columns": kept.flatten(1).T,
        "channels last": kept.permute(0, 2, 3, 1),
        "normalised": ((kept - 0.13) / 0.31).half(),
        "in a module": torch.nn.Embedding.from_pretrained(kept.flatten(1)),
        "sparse": kept.flatten(1).to_sparse(),
        "halved": F.avg_pool2d(kept, 2),
        "quartered": F.avg_pool2d(kept, 4),
        "every other pixel": kept[..., ::2, ::2],
        "cropped": kept[..., 4:24, 4:24],
        "padded": F.pad(kept, (2, 2, 2, 2)),
        "black and white": kept > 0.5,
    }
    counts = {name: count(form) for name, form in forms.items()}
    assert {name: n for name, n in counts.items() if not 0.7 * KEPT < n < 1.05 * KEPT} == {}


def test_a_full_buffer_is_within_the_budget_even_if_it_is_held_twice(images, count):
    assert 0.9 * BUDGET < count([images[-BUDGET:], images[-BUDGET:].flatten(1)]) <= BUDGET


def test_statistics_and_generated_digits_are_far_below_the_budget(torch, images, count):
    rows = images.flatten(1)
    _, strengths, basis = torch.pca_lowrank(rows, q=40)
    codes = torch.randn(2000, 40) * strengths / len(rows) ** 0.5
    states = {
        "second moments": rows.T @ rows,
        "covariance": torch.cov(rows.T),
        "means of neighbours": rows[
            torch.cdist(rows[:KEPT], rows).topk(10, largest=False).indices
        ].mean(dim=1),
        "generated": rows.mean(dim=0) + codes @ basis.T,
        "weights": torch.nn.Linear(784, 400),
    }
    counts = {name: count(state) for name, state in states.items()}
    assert {name: n for name, n in counts.items() if n > BUDGET / 2} == {}


def test_unusual_values_do_not_break_the_count(torch, count):
    odd = [
        torch.empty(0, 784),
        torch.tensor(3),
        torch.full((2, 784), torch.nan),
        torch.zeros(784, dtype=torch.complex64),
        torch.nn.LazyLinear(3),
        np.array(["text"]),
        np.zeros((28, 28))[::-1],
    ]
    assert [count(value) for value in odd] == [0] * len(odd)
