"""Learn a graph from each table of samples in a part of the data: `practice` or `held_out`."""

import logging
import os
import random
import sys
from pathlib import Path
from typing import Any

import numpy as np
from castle.common.base import Tensor

logging.basicConfig(level=logging.INFO, format="%(message)s", stream=sys.stdout, force=True)
# Arithmetic gives plain arrays: labelling each result anew would take most of NOTEARS's time.
Tensor.__array_wrap__ = lambda _, result, *__: np.asarray(result)[()]


def learn_graph(samples: Any) -> Any:
    from castle.algorithms.gradient.notears.linear import Notears

    seed = int(os.environ["FMLBENCH_SEED"])
    random.seed(seed)
    np.random.seed(seed)
    trial = os.environ.get("FMLBENCH_TRIAL", "") not in ("", "0")
    model = Notears(max_iter=1) if trial else Notears()
    model.learn(samples)
    return np.asarray(model.causal_matrix)


def edges(graph: Any) -> str:
    return " ".join(f"{cause}->{effect}" for cause, effect in np.argwhere(graph))


def main(part: str) -> None:
    for path in sorted(Path(os.environ["FMLBENCH_DATA"], part).glob("*.npz")):
        problem = np.load(path)
        graph = learn_graph(problem["samples"])
        np.savetxt(Path(os.environ["FMLBENCH_OUT"], f"{part}-{path.stem}.txt"), graph, fmt="%g")
        if "graph" in problem:
            print(f"True edges:  {edges(problem['graph'])}\nFound edges: {edges(graph)}")


if __name__ == "__main__":
    main(sys.argv[1])
