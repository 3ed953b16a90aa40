"""The part of a machine that one run gets."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass

from fmlbench.errors import InputError
from fmlbench.terminal import warn

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


@dataclass(frozen=True)
class ResourceSlot:
    threads: int  # for each candidate
    cores: tuple[int, ...] = ()  # none means any
    gpu: str | None = None

    @property
    def variables(self) -> dict[str, str]:
        gpu = {"CUDA_VISIBLE_DEVICES": self.gpu} if self.gpu else {}
        if self.gpu and "CUDA_VISIBLE_DEVICES" not in os.environ:
            # The order in which nvidia-smi lists them.
            gpu["CUDA_DEVICE_ORDER"] = os.environ.get("CUDA_DEVICE_ORDER", "PCI_BUS_ID")
        return dict.fromkeys(_THREAD_VARIABLES, str(self.threads)) | gpu


def resource_slots(jobs: int, threads: int, gpus: Sequence[str] = ()) -> list[ResourceSlot]:
    """Equal shares, so that no run is nearer a time limit than another."""
    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    each = len(cores) // jobs
    if each < threads:
        each = 0  # the scheduler shares too few cores more fairly than we could
    return [
        ResourceSlot(threads, tuple(cores[n * each : (n + 1) * each]), gpus[n] if gpus else None)
        for n in range(jobs)
    ]


def threads_asked_for() -> int | None:
    given = os.environ.get("OMP_NUM_THREADS", "")
    return int(given) or None if given.isdecimal() else None


def chosen_gpus(given: str) -> list[str]:
    """From `all`, or a list such as `0,1` of the names that CUDA_VISIBLE_DEVICES takes."""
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
    """A scheduler such as Slurm says in CUDA_VISIBLE_DEVICES which are ours."""
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [gpu for gpu in visible.replace(",", " ").split() if gpu != "-1"]
    if not shutil.which("nvidia-smi"):
        return None
    ask = ["nvidia-smi", "--query-gpu=index", "--format=csv,noheader"]
    try:
        return subprocess.check_output(ask, text=True, timeout=30).split()
    except (OSError, subprocess.SubprocessError):
        return None
