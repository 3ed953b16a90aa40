"""Tries one real operation on the GPU, and prints what came of it as a line of JSON.

It runs in the task's Python, which may be old, and takes the libraries that the task is known to
need as its arguments.
"""

from __future__ import annotations

import importlib
import importlib.util
import json
import sys
from typing import Any


def _torch(torch: Any, found: dict[str, Any]) -> list[str]:
    found["cuda"] = torch.version.cuda
    if not (torch.version.cuda or getattr(torch.version, "hip", None)):
        return []
    # A product needs cuBLAS, and a sum one of the build's own kernels.
    ones = torch.ones(8, 8, device="cuda")
    (ones @ ones).sum().item()
    return [torch.cuda.get_device_name(number) for number in range(torch.cuda.device_count())]


def _jax(jax: Any, found: dict[str, Any]) -> list[str]:
    ones = jax.numpy.ones((8, 8))
    (ones @ ones).sum().item()
    return [device.device_kind for device in jax.devices() if device.platform == "gpu"]


def _tensorflow(tf: Any, found: dict[str, Any]) -> list[str]:
    if gpus := tf.config.list_physical_devices("GPU"):
        with tf.device("/GPU:0"):
            tf.reduce_sum(tf.ones((8, 8)) @ tf.ones((8, 8))).numpy()
    return [tf.config.experimental.get_device_details(gpu).get("device_name", "") for gpu in gpus]


LIBRARIES = {"torch": _torch, "jax": _jax, "tensorflow": _tensorflow}


def _try_each(names: list[str]) -> dict[str, Any]:
    """Try these libraries, until one uses a GPU or fails to. A build for the CPU does neither."""
    found: dict[str, Any] = {}
    for name in names:
        found = {"library": name}
        try:
            library = importlib.import_module(name)
            found["library"] = f"{name} {library.__version__}"
            found["gpus"] = LIBRARIES[name](library, found)
        except Exception as error:
            found["error"] = f"{type(error).__name__}: {error}"
        if found.get("gpus") or "error" in found:
            break
    return found


if __name__ == "__main__":
    installed = [name for name in LIBRARIES if importlib.util.find_spec(name)]
    needed = [name for name in sys.argv[1:] if name in installed]
    print(f"\n{json.dumps(_try_each(needed or installed))}")
