"""The graph by which `private-training` keeps editable code away from the private images."""

import json
import runpy
import sys
from types import SimpleNamespace

import pytest

from support import ROOT


@pytest.fixture
def torch():
    import torch  # slow, so not while tests are collected

    return torch


@pytest.fixture
def graph(torch, monkeypatch):
    monkeypatch.setitem(sys.modules, "experiment", SimpleNamespace(DEVICE=torch.device("cpu")))
    return SimpleNamespace(**runpy.run_path(ROOT / "tasks/private-training/repo/graph.py"))


@pytest.fixture
def example(torch):
    """A weight, and three images with their labels."""
    torch.manual_seed(0)
    return torch.randn(4, 3, 3, 3), torch.rand(3, 3, 8, 8), torch.tensor([2, 0, 3])


def gradients(graph, loss, weight, images, labels):
    calls, constants = graph.trace(loss, weight, images[:1], labels[:1])
    run = graph.per_example_gradients(json.loads(json.dumps(calls)), constants)
    return run([weight], images, labels)[0]


def test_the_graph_gives_each_example_the_gradient_of_its_own_loss(torch, graph, example):
    F, (weight, images, labels) = torch.nn.functional, example

    def loss(weight, image, label):
        views = torch.cat([image, image.flip(3)]) * torch.tensor([1.0, 2, 3]).view(3, 1, 1)
        x = F.conv2d(F.pad(views - views.mean(), (1, 1, 1, 1), "reflect"), weight)
        x = F.max_pool2d(F.relu(F.group_norm(x, 2), inplace=True), 2)
        logits = F.adaptive_avg_pool2d(F.gelu(x) + F.silu(x) + F.elu(x), 1).flatten(1)
        return F.cross_entropy(logits, label.repeat(2), label_smoothing=0.1)

    expected = [torch.func.grad(loss)(weight, images[[n]], labels[[n]]) for n in range(3)]
    torch.testing.assert_close(gradients(graph, loss, *example), torch.stack(expected))


def test_each_example_draws_its_own_random_numbers(torch, graph, example):
    def loss(weight, image, label):
        return (torch.nn.functional.dropout(weight * image.mean()) * torch.rand(1)).sum()

    weight, images, labels = example
    first, second, _ = gradients(graph, loss, weight, torch.ones_like(images), labels)
    assert not torch.equal(first == 0, second == 0)
    assert first.max() != second.max()


@pytest.mark.parametrize(
    "name",
    [
        "from_file.default",
        "_print.default",
        "as_strided.default",
        "empty.memory_format",
        "add_.Tensor",
        "add.out",
        "native_batch_norm.default",
    ],
)
def test_an_operator_that_reaches_beyond_its_example_is_refused(graph, name):
    with pytest.raises(ValueError, match="does not allow"):
        graph.per_example_gradients([{"operator": name, "args": [], "kwargs": {}}], [])
