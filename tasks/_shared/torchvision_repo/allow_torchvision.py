"""Makes torchvision importable where its compiled operators were built for another torch."""

import sys

import torch

try:
    import torchvision
except RuntimeError:  # it only wants two operators declared, which nothing here calls
    for name in ("nms", "qnms"):
        torch.library.define(f"torchvision::{name}", "(Tensor a, Tensor b, float c) -> Tensor")
    for name in [name for name in sys.modules if name.startswith("torchvision.")]:
        del sys.modules[name]
    import torchvision  # noqa: F401
