"""Every stage imports this first: the settings, the seed, the device and the data."""

import atexit
import gc
import json
import os
import random
from pathlib import Path
from typing import Any

# Collecting during torch's import, and again at the exit, costs a second.
gc.set_threshold(200_000)
atexit.register(gc.freeze)

import numpy as np  # noqa: E402
import torch  # noqa: E402

OUT = Path(os.environ["FMLBENCH_OUT"])
SEED = int(os.environ["FMLBENCH_SEED"]) % 2**32
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
SETTINGS: dict[str, Any] = json.loads(os.environ["FMLBENCH_SETTINGS"])
if os.environ.get("FMLBENCH_TRIAL"):
    SETTINGS |= SETTINGS.get("trial", {})

random.seed(SEED)
np.random.seed(SEED)
torch.manual_seed(SEED)
torch.backends.cudnn.deterministic = True
if os.environ["FMLBENCH_PROFILE"] == "small":
    torch.set_num_threads(1)


def load(part: str) -> dict[str, torch.Tensor]:
    """The arrays of one part of the data, on the device. Pixels are floats from 0 to 1."""
    with np.load(Path(os.environ["FMLBENCH_DATA"], f"{part}.npz")) as file:
        arrays = {name: torch.from_numpy(file[name]).to(DEVICE) for name in file}
    return {name: x / 255 if x.dtype == torch.uint8 else x for name, x in arrays.items()}
