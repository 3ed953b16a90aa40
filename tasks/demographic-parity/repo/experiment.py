"""What training and prediction share: the seeding, the data, and where the model lies."""

import os
import random
from pathlib import Path

import numpy as np
import pandas as pd

OUT = Path(os.environ["FMLBENCH_OUT"])
MODEL = OUT / "model.pickle"


def seed_everything() -> None:
    seed = int(os.environ["FMLBENCH_SEED"])
    random.seed(seed)
    np.random.seed(seed)


def load_people(part: str) -> pd.DataFrame:
    return pd.read_csv(Path(os.environ["FMLBENCH_DATA"], part, "people.csv"))
