"""What training and prediction share: the seeding, and the model's way between them."""

import gc
import json
import os
import pickle
import random
from pathlib import Path
from typing import Any

os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
gc.set_threshold(200_000)  # collecting during TensorFlow's import costs seconds

import cloudpickle  # noqa: E402
import numpy as np  # noqa: E402
import tensorflow as tf  # noqa: E402

DATA = Path(os.environ["FMLBENCH_DATA"])
OUT = Path(os.environ["FMLBENCH_OUT"])
SETTINGS = json.loads(os.environ["FMLBENCH_SETTINGS"])
OFFICIAL_SEED = 42  # seed 0 repeats the official run

# The network is tiny: more threads only make it slower and less repeatable.
tf.config.threading.set_intra_op_parallelism_threads(1)
tf.config.threading.set_inter_op_parallelism_threads(1)


def seed_everything() -> None:
    seed = (OFFICIAL_SEED + int(os.environ["FMLBENCH_SEED"])) % 2**32
    random.seed(seed)
    np.random.seed(seed)
    tf.random.set_seed(seed)


class _ModelPickler(cloudpickle.Pickler):
    """Pickles any fitted object. Keras's own way fails on a layer or loss that it does not know."""

    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, tf.keras.Model):
            return super().reducer_override(value)
        layers = {type(part).__name__: type(part) for part in value.submodules}
        return _rebuild, (type(value), value.get_config(), layers, value.get_weights())


def _rebuild(kind: Any, config: Any, layers: dict[str, type], weights: list[Any]) -> Any:
    with tf.keras.utils.custom_object_scope(layers):
        network = kind.from_config(config)
    network.set_weights(weights)
    return network


def save_model(model: Any, realisation: int) -> None:
    with (OUT / f"model-{realisation}.pickle").open("wb") as file:
        _ModelPickler(file).dump(model)


def load_model(realisation: int) -> Any:
    return pickle.loads((OUT / f"model-{realisation}.pickle").read_bytes())
