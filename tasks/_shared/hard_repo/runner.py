"""What every stage shares: the seed, the data, the clock, and how a model is asked."""

import os
import random
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

Predict = Callable[[Tensor], Tensor]

OUT = Path(os.environ["FMLBENCH_OUT"])
SEED = int(os.environ["FMLBENCH_SEED"]) % 2**32
RESERVE = 0.6  # CPU seconds for saving the result and exiting
ALONE, BATCH = 8, 100

random.seed(SEED)
np.random.seed(SEED)
torch.manual_seed(SEED)
torch.set_num_threads(1)


def load(part: str) -> dict[str, Tensor]:
    """The arrays of one part of the data. Pixels are floats from 0 to 1."""
    with np.load(Path(os.environ["FMLBENCH_DATA"], f"{part}.npz")) as file:
        arrays = {name: torch.from_numpy(file[name]) for name in file}
    return {name: x / 255 if x.dtype == torch.uint8 else x for name, x in arrays.items()}


def seconds_left() -> float:
    """The CPU time that this stage may still spend on the method."""
    return float(os.environ["FMLBENCH_CPU_SECONDS"]) - RESERVE - time.process_time()


def clock(seconds: float) -> Iterator[float]:
    """Yield the share of `seconds` of CPU time that has passed, until all of it has."""
    start = time.process_time()
    while (spent := time.process_time() - start) < seconds:
        yield spent / seconds


def ask(predict: Predict, images: Tensor) -> Tensor:
    """Answer the last few images one by one, and then all in batches. The scorer compares them."""
    batches = [*images[-ALONE:].clone().split(1), *images.split(BATCH)]
    with torch.no_grad():
        return torch.cat([predict(batch).float() for batch in batches])
