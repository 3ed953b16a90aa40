"""This machine's cores and GPUs, and the number of threads that a candidate gets."""

import os
import platform
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import psutil
from pydantic import JsonValue

if TYPE_CHECKING:
    from fmlbench.execution.gpus import GpuTrial

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
# Of NVIDIA's driver and of AMD's. A mere display has neither.
_NVIDIA, _AMD = _COMPUTE_DEVICES = ("/dev/nvidiactl", "/dev/kfd")


class Gpu(NamedTuple):
    number: str
    uuid: str
    name: str


def hardware(threads: int | None = None, trial: "GpuTrial | None" = None) -> dict[str, JsonValue]:
    """Describe what scores are measured on. The machine is looked at once in each process.

    With a `trial`, `gpus` are only those that worked in it, and `gpu_problem` says why none did.
    """
    described = _machine() | {"threads": str(threads) if threads else None}
    if trial and trial.problem:
        described |= {"gpus": [], "unused_gpus": described["gpus"], "gpu_problem": trial.problem}
    elif trial and trial.gpus:
        described["gpus"] = list(trial.gpus)
    return described


def has_gpu() -> bool:
    """Tell whether the machine has a GPU that we may use, whether or not it works."""
    if allotted_gpus() == []:
        return False
    return bool(_machine()["gpus"]) or any(map(os.path.exists, _COMPUTE_DEVICES))


def container_gpu_options() -> tuple[str, ...]:
    """Return the options with which Apptainer passes this machine's GPUs to an image."""
    if not has_gpu():
        return ()
    present = {
        "--nv": _machine()["gpus"] or os.path.exists(_NVIDIA),
        "--rocm": os.path.exists(_AMD),
    }
    return tuple(option for option, there in present.items() if there)


def default_threads() -> int:
    """Return $OMP_NUM_THREADS, or else 1.

    Never the number of cores or of jobs: a sum over more threads can round differently, and a
    run must score the same however it is started.
    """
    given = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, int(given)) if given.isdecimal() else 1


def thread_variables(threads: int | None) -> dict[str, str]:
    """Return the variables that hold numerical libraries to so many threads, if any."""
    return dict.fromkeys(_THREAD_VARIABLES, str(threads)) if threads else {}


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def installed_gpus() -> list[Gpu] | None:
    """Ask nvidia-smi, since asking torch would cost seconds. None if it gives no answer."""
    if (listing := _nvidia_smi("--query-gpu=index,uuid,name", "--format=csv,noheader")) is None:
        return None
    return [Gpu(*line.split(", ", 2)) for line in listing.splitlines() if line.count(", ") >= 2]


def driver_version() -> str | None:
    """Return the version of NVIDIA's driver, such as "535.104.05", or None if there is none."""
    listing = _nvidia_smi("--query-gpu=driver_version", "--format=csv,noheader")
    found = re.match(r"\s*(\d+(\.\d+)+)", listing or "")
    return found[1] if found else None


def driver_cuda_version() -> str | None:
    """Return the latest CUDA that NVIDIA's driver supports, such as "12.4"."""
    found = re.search(r"CUDA Version *: *(\d+\.\d+)", _nvidia_smi() or "")
    return found[1] if found else None


def _nvidia_smi(*options: str) -> str | None:
    if not (program := shutil.which("nvidia-smi")):
        return None
    ask = [program, *options]
    try:
        return subprocess.check_output(ask, text=True, timeout=30, stderr=subprocess.DEVNULL)
    except (OSError, subprocess.SubprocessError):
        return None


def allotted_gpus() -> list[str] | None:
    """Read CUDA_VISIBLE_DEVICES, where Slurm says which GPUs are ours. None if it is not set."""
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return None
    return [gpu for gpu in visible.replace(",", " ").split() if gpu != "-1"]


@cache
def _machine() -> dict[str, JsonValue]:
    return {
        "system": platform.system(),
        "machine": platform.machine(),
        "cpu": _cpu_name(),
        "cores": usable_cores(),
        "memory_gib": round(psutil.virtual_memory().total / 2**30),
        "gpus": list(_visible_gpu_names()),
    }


def _cpu_name() -> str:
    described = Path("/proc/cpuinfo")
    lines = described.read_text().splitlines() if described.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, None) or platform.processor()


def _visible_gpu_names() -> list[str]:
    if (allotted := allotted_gpus()) == []:
        return []
    gpus = installed_gpus() or []
    chosen = [gpu for gpu in gpus if {gpu.number, gpu.uuid} & set(allotted or ())]
    return [gpu.name for gpu in chosen or gpus]
