"""Score the learnt graphs: their structural Hamming distance from the true ones, averaged."""

import json
import os
from itertools import combinations
from pathlib import Path
from statistics import fmean

MAX_BYTES = 2**20

Edges = set[tuple[int, int]]


def edges_of(matrix: list[list[int]]) -> Edges:
    return {(i, j) for i, row in enumerate(matrix) for j, edge in enumerate(row) if edge and i != j}


def read_graph(number: int, nodes: int) -> Edges | None:
    path = Path(os.environ["FMLBENCH_OUT"], f"held_out-{number}.txt")
    if path.is_symlink() or not path.is_file() or path.stat().st_size > MAX_BYTES:
        return None
    rows = [line.split() for line in path.read_bytes().splitlines()]
    if len(rows) != nodes or any(len(row) != nodes or set(row) - {b"0", b"1"} for row in rows):
        return None
    return edges_of([[int(entry) for entry in row] for row in rows])


def compare(found: Edges, true: Edges, nodes: int) -> dict[str, float]:
    # An edge given both ways is an error, or doubling every edge would excuse its direction.
    wrong = found ^ true
    distance = sum((i, j) in wrong or (j, i) in wrong for i, j in combinations(range(nodes), 2))
    return {
        "structural_hamming_distance": distance,
        "precision": len(found & true) / max(len(found), 1),
        "recall": len(found & true) / len(true),
    }


def judge(graphs: dict[int, list[list[int]]]) -> dict[str, float | str]:
    results = []
    for number, graph in graphs.items():
        nodes = len(graph)
        if (found := read_graph(number, nodes)) is None:
            return {"no_result": f"each graph must be a plain file of {nodes} × {nodes} 0s and 1s"}
        results.append(compare(found, edges_of(graph), nodes))
    return {name: fmean(result[name] for result in results) for name in results[0]}


def main() -> None:
    truth = json.loads(Path(os.environ["FMLBENCH_DATA"], "truth.json").read_text())
    splits: dict[str, dict[int, list[list[int]]]] = {"val": {}, "test": {}}
    for number, problem in enumerate(truth):
        splits[problem["split"]][number] = problem["graph"]
    print(json.dumps({split: judge(graphs) for split, graphs in splits.items()}))


if __name__ == "__main__":
    main()
