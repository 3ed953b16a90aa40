"""What training and prediction share: the session, the data, and the model's way between them."""

import gc
import logging
import os
import pickle
import random
from pathlib import Path
from typing import Any

os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
logging.disable(logging.WARNING)  # AIF360 warns of every optional package that it lacks
gc.set_threshold(200_000)  # collecting during TensorFlow's import costs seconds

import cloudpickle  # noqa: E402
import numpy as np  # noqa: E402
import tensorflow.compat.v1 as tf  # noqa: E402

OUT = Path(os.environ["FMLBENCH_OUT"])
CHECKPOINT = str(OUT / "graph")

# Seed 0 repeats the official run, which seeds NumPy and then shuffles twice to split the data.
OFFICIAL_SEED = 233
OFFICIAL_SHUFFLES = (5278, 1584)
TENSORFLOW_DEFAULT_SEED = 87654321


def start_session() -> Any:
    seed = int(os.environ["FMLBENCH_SEED"])
    tf.disable_eager_execution()
    random.seed(seed)
    np.random.seed((OFFICIAL_SEED + seed) % 2**32)
    for rows in OFFICIAL_SHUFFLES:
        np.random.permutation(rows)
    tf.set_random_seed(TENSORFLOW_DEFAULT_SEED + seed)
    # The network is tiny: more threads only make it slower and less repeatable.
    threads = tf.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=1)
    return tf.Session(config=threads)


def load_dataset(part: str) -> Any:
    return pickle.loads(Path(os.environ["FMLBENCH_DATA"], part, "dataset.pickle").read_bytes())


class _ModelPickler(cloudpickle.Pickler):
    """Pickles any fitted object, with the parts of the graph that it holds given by name."""

    def persistent_id(self, value: object) -> tuple[str, str] | None:
        for kind in (tf.Session, tf.Graph, tf.Variable, tf.Tensor, tf.Operation):
            if isinstance(value, kind):
                return kind.__name__, getattr(value, "name", "")
        return None


def save_model(model: Any, session: Any) -> None:
    tf.train.Saver(allow_empty=True).save(session, CHECKPOINT, write_meta_graph=False)
    tf.train.export_meta_graph(CHECKPOINT + ".meta")
    with (OUT / "model.pickle").open("wb") as file:
        _ModelPickler(file).dump(model)


def load_model(session: Any) -> Any:
    if saver := tf.train.import_meta_graph(CHECKPOINT + ".meta"):
        saver.restore(session, CHECKPOINT)
    variables = {variable.name: variable for variable in tf.global_variables()}

    class ModelUnpickler(pickle.Unpickler):
        def persistent_load(self, reference: tuple[str, str]) -> Any:
            kind, name = reference
            if not name:
                return session.graph if kind == "Graph" else session
            if kind.startswith("Variable") and name in variables:
                return variables[name]
            return session.graph.as_graph_element(name)

    with (OUT / "model.pickle").open("rb") as file:
        return ModelUnpickler(file).load()
