"""Stand-ins for what a user brings to `domain-shift`: Office-Home and a ResNet-50's weights."""

import numpy as np
from PIL import Image

DOMAINS = ("Art", "Clipart", "Product", "Real World")
CLASSES = ("Alarm_Clock", *(f"Object_{number:02}" for number in range(1, 65)))
WEIGHTS = "resnet50_ram-a26f946b.pth"


def write_photos(root):
    """One picture of noise for each class of each domain, laid out as the makers' archive is."""
    random = np.random.default_rng(0)
    for domain in DOMAINS:
        for name in CLASSES:
            (folder := root / domain / name).mkdir(parents=True)
            pixels = random.integers(256, size=(24, 30, 3), dtype=np.uint8)
            Image.fromarray(pixels).save(folder / "00001.jpg")


def resnet50_convolutions():
    """Yields the name of each convolution, that of its batch norm, and its weight's shape."""
    yield "conv1", "bn1", (64, 3, 7, 7)
    before = 64
    for layer, (blocks, width) in enumerate([(3, 64), (4, 128), (6, 256), (3, 512)], start=1):
        first = f"layer{layer}.0.downsample"
        yield f"{first}.0", f"{first}.1", (4 * width, before, 1, 1)
        for block in (f"layer{layer}.{number}" for number in range(blocks)):
            yield f"{block}.conv1", f"{block}.bn1", (width, before, 1, 1)
            yield f"{block}.conv2", f"{block}.bn2", (width, width, 3, 3)
            yield f"{block}.conv3", f"{block}.bn3", (4 * width, width, 1, 1)
            before = 4 * width


def write_weights(path):
    """Random weights under torchvision's names. The tests' own environment has no torchvision."""
    import torch

    random = torch.Generator().manual_seed(0)
    weights = {"fc.weight": torch.zeros(1000, 2048), "fc.bias": torch.zeros(1000)}
    for convolution, norm, shape in resnet50_convolutions():
        weight = torch.randn(shape, generator=random)
        weights[f"{convolution}.weight"] = weight / weight[0].numel() ** 0.5
        for name, value in {"weight": 1, "bias": 0, "running_mean": 0, "running_var": 1}.items():
            weights[f"{norm}.{name}"] = torch.full(shape[:1], float(value))
    path.parent.mkdir()
    torch.save(weights, path)


def bring(tmp_path, monkeypatch):
    """Makes both folders and sets the variables that name them. Only a trial takes such weights."""
    write_photos(tmp_path / "office-home")
    write_weights(tmp_path / "resnet50" / WEIGHTS)
    monkeypatch.setenv("FMLBENCH_OFFICE_HOME", str(tmp_path / "office-home"))
    monkeypatch.setenv("FMLBENCH_RESNET50", str(tmp_path / "resnet50"))
