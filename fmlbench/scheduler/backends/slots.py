"""The part of a machine that one run gets."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from fmlbench.errors import InputError
from fmlbench.execution.machine import allotted_gpus, installed_gpus
from fmlbench.execution.memory import JOBS_VARIABLE
from fmlbench.terminal import warn


@dataclass(frozen=True)
class ResourceSlot:
    """The cores and the GPU of one job."""

    cores: tuple[int, ...] = ()  # none means any
    gpu: str | None = None
    jobs: int = 1  # how many share the machine's memory

    @property
    def variables(self) -> dict[str, str]:
        gpu = {"CUDA_VISIBLE_DEVICES": self.gpu} if self.gpu else {}
        if self.gpu and "CUDA_VISIBLE_DEVICES" not in os.environ:
            # The order in which nvidia-smi lists them.
            gpu["CUDA_DEVICE_ORDER"] = os.environ.get("CUDA_DEVICE_ORDER", "PCI_BUS_ID")
        return gpu | {JOBS_VARIABLE: str(self.jobs)}


def resource_slots(jobs: int, threads: int, gpus: Sequence[str] = ()) -> list[ResourceSlot]:
    """Split the machine equally, so that no run is nearer a time limit than another."""
    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    each = len(cores) // jobs
    if each < threads:
        each = 0  # the kernel shares too few cores more fairly than we could
    return [
        ResourceSlot(tuple(cores[n * each :][:each]), gpus[n] if gpus else None, jobs)
        for n in range(jobs)
    ]


def chosen_gpus(given: str) -> list[str]:
    """Read `--gpus`: `all`, or a list such as `0,1` of CUDA_VISIBLE_DEVICES' names."""
    present = _present_gpus()
    if given.strip() == "all":
        if not present:
            raise InputError("--gpus all finds no GPU here. See `fmlbench doctor`.")
        return present
    chosen = given.replace(",", " ").split()
    named = all(gpu.isdecimal() or gpu.startswith(("GPU-", "MIG-")) for gpu in chosen)
    if not chosen or not named or len(set(chosen)) < len(chosen):
        raise InputError(f"--gpus takes all, or different GPUs such as 0,1,3; not {given!r}.")
    if present is None:
        warn("nvidia-smi gives no list of GPUs, so --gpus is taken on trust.")
    elif absent := [gpu for gpu in chosen if gpu.isdecimal() and gpu not in present]:
        raise InputError(
            f"There is no GPU {absent[0]} to use here. --gpus takes all, or a list of numbers "
            f"and not a count. These are available: {','.join(present) or 'none'}."
        )
    return chosen


def _present_gpus() -> list[str] | None:
    """List the GPUs that are ours to use; None if that cannot be known."""
    if (allotted := allotted_gpus()) is not None:
        return allotted
    installed = installed_gpus()
    return None if installed is None else [gpu.number for gpu in installed]
