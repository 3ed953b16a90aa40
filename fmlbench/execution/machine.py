"""The hardware that a run's scores were measured on."""

import os
import platform
import shutil
import subprocess
from functools import cache
from pathlib import Path

import psutil
from pydantic import JsonValue


@cache
def hardware() -> dict[str, JsonValue]:
    return {
        "system": platform.system(),
        "machine": platform.machine(),
        "cpu": _cpu_name(),
        "cores": usable_cores(),
        "threads": os.environ.get("OMP_NUM_THREADS"),
        "memory_gib": round(psutil.virtual_memory().total / 2**30),
        "gpus": list(_gpu_names()),
    }


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _cpu_name() -> str:
    described = Path("/proc/cpuinfo")
    lines = described.read_text().splitlines() if described.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.processor())


def _gpu_names() -> list[str]:
    """Of the GPUs that a stage would see. Asking torch would cost seconds."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if not shutil.which("nvidia-smi") or visible in ("", "-1"):
        return []
    ask = ["nvidia-smi", "--query-gpu=index,uuid,name", "--format=csv,noheader"]
    try:
        listing = subprocess.run(ask, capture_output=True, text=True, timeout=30, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return []
    gpus = [line.split(", ", 2) for line in listing.splitlines() if line.count(", ") >= 2]
    chosen = [gpu for gpu in gpus if visible and set(gpu[:2]) & set(visible.split(","))]
    return [name for _, _, name in chosen or gpus]
