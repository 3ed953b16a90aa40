"""Chooses the build of torch that this machine's GPU driver can run."""

import os
from typing import NamedTuple

from fmlbench.execution.machine import driver_version

VARIABLE = "FMLBENCH_TORCH_BACKEND"
_FROM_THE_INDEX = "pypi"
# The first driver for each major version of CUDA. A driver runs every build of its own major
# version and of earlier ones, so the newest runs whatever PyPI has.
_FIRST_DRIVERS = {13: 580, 12: 525, 11: 450}


class TorchBuild(NamedTuple):
    """A build from PyTorch's own index."""

    name: str  # machines with the same name share an environment
    backend: str  # for uv's --torch-backend
    driver: str | None  # the version from which it was chosen, unless the user named it


def torch_build(requirements: list[str]) -> TorchBuild | None:
    """Return the build to install, or None for whichever the package index has."""
    asked = os.environ.get(VARIABLE) or os.environ.get("UV_TORCH_BACKEND") or "auto"
    if asked == _FROM_THE_INDEX or not requirements or any(map(_names_a_build, requirements)):
        return None
    if asked != "auto":
        return TorchBuild(asked, asked, None)
    driver = driver_version() or ""
    if not (number := driver.partition(".")[0]).isdecimal():
        return None
    cuda = max(
        (major for major, first in _FIRST_DRIVERS.items() if int(number) >= first), default=0
    )
    return TorchBuild(f"CUDA {cuda}", "auto", driver) if 0 < cuda < max(_FIRST_DRIVERS) else None


def _names_a_build(line: str) -> bool:
    is_torch = line.lower().startswith("torch")
    return "download.pytorch.org" in line or (is_torch and ("+" in line or "@" in line))
