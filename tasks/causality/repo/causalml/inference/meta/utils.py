"""The one helper that DragonNet takes from this package."""

from typing import Any

import numpy as np


def convert_pd_to_np(*tables: Any) -> Any:
    arrays = [np.asarray(table) for table in tables]
    return arrays[0] if len(arrays) == 1 else arrays
