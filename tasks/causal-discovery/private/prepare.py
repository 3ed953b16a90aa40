"""Draw the graphs and their samples, and keep the held-out graphs for the scorer."""

import json
import os
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np

# Whoever knows a seed knows its graphs, so these are neither in the settings nor the official ones.
HELD_OUT_SEED = 3_871_204_659
PRACTICE_SEED = 2_240_519_783
PRACTICE_NODES = 10
SAMPLES = 500
EDGES_PER_NODE = 2
NOISE_SCALE, WEIGHT_SCALE, BIAS_SCALE = 0.5, 0.8, 0.3
MIN_HIDDEN_UNITS = 4


def draw_graph(nodes: int, random: np.random.RandomState) -> Any:
    order = random.permutation(nodes)
    earlier, later = np.triu_indices(nodes, k=1)
    chosen = random.choice(len(earlier), EDGES_PER_NODE * nodes, replace=False)
    graph = np.zeros((nodes, nodes), dtype=int)
    graph[order[earlier[chosen]], order[later[chosen]]] = 1
    return graph


def draw_samples(graph: Any, random: np.random.RandomState) -> Any:
    """Each variable is noise plus a random tanh network of its parents."""
    samples = np.zeros((SAMPLES, len(graph)))
    for node in nx.topological_sort(nx.DiGraph(graph)):
        samples[:, node] = random.normal(0, NOISE_SCALE, SAMPLES)
        if parents := np.flatnonzero(graph[:, node]).tolist():
            units = max(MIN_HIDDEN_UNITS, len(parents))
            inward = random.normal(0, WEIGHT_SCALE, (len(parents), units))
            bias = random.normal(0, BIAS_SCALE, units)
            outward = random.normal(0, WEIGHT_SCALE, units)
            samples[:, node] += np.tanh(samples[:, parents] @ inward + bias) @ outward
    return samples


def held_out_generator() -> np.random.RandomState:
    """Return the source of this draw's held-out problems.

    A root's samples are the generator's own output, from which a Mersenne Twister could be wound
    back to the graph. So only draw 0, whose seed is published anyway, uses one.
    """
    if draw := int(os.environ.get("FMLBENCH_DRAW", "0")):
        return np.random.RandomState(np.random.PCG64([HELD_OUT_SEED, draw]))
    return np.random.RandomState(HELD_OUT_SEED)


def main() -> None:
    data = Path(os.environ["FMLBENCH_DATA"])
    settings = json.loads(os.environ["FMLBENCH_SETTINGS"])

    # The practice is the same in every draw: its graph is shown, and must say nothing of the draw.
    random = np.random.RandomState(PRACTICE_SEED)
    graph = draw_graph(PRACTICE_NODES, random)
    (data / "practice").mkdir()
    np.savez(data / "practice" / "0.npz", samples=draw_samples(graph, random), graph=graph)

    random = held_out_generator()
    (data / "held_out").mkdir()
    truth = []
    for number, split in enumerate(
        random.permutation(["val", "test"] * settings["graphs_per_split"])
    ):
        graph = draw_graph(settings["nodes"], random)
        np.savez(data / "held_out" / f"{number}.npz", samples=draw_samples(graph, random))
        truth.append({"split": split, "graph": graph.tolist()})
    (data / "truth.json").write_text(json.dumps(truth))


if __name__ == "__main__":
    main()
