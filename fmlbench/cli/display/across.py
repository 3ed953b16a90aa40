"""Lays out `results_table` for people: tasks down, and entries across."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fmlbench.cli.display import paper

Columns = Mapping[str, Sequence[Any]]

_FIGURES = {
    "confirmed_improvement": "confirmed improvement",
    "mean_improvement": "normalised improvement",
}


@dataclass(frozen=True)
class Spread:
    """One cell: a mean with its SD, already rounded, and whether it is the best of its row."""

    mean: str
    sd: str | None
    best: bool

    def __str__(self) -> str:
        return self.mean if self.sd is None else f"{self.mean} ± {self.sd}"


def entries_across(table: Columns) -> tuple[list[str], list[list[Any]]]:
    """Turn a row for each task and entry into a row for each task. Return the header and rows."""
    context = paper.chosen_columns(table, ["profile"])
    means, sds = (paper.numbers(name, table[name], 3) for name in ("mean", "sd"))
    lines: dict[tuple[Any, ...], dict[str, Spread]] = {}
    overall: dict[str, float] = {}
    for n, (label, mean, sd) in enumerate(zip(_labels(table), means, sds, strict=True)):
        row = {name: values[n] for name, values in table.items()}
        overall.setdefault(label, float("-inf"))
        if row["task"] is None:
            overall[label] = row["mean"]
        line = lines.setdefault((*(row[name] for name in context), row["task"]), {})
        if mean is not None:
            line[label] = Spread(mean, sd, bool(row["best"]))
    labels = sorted(overall, key=lambda label: -overall[label])
    return [*context, "task", *labels], [
        [*setting, task or "Mean", *(line.get(label) for label in labels)]
        for (*setting, task), line in lines.items()
    ]


def _labels(table: Columns) -> list[str]:
    """Return each row's heading: its entry, with the model where that tells entries apart."""
    entries = list(zip(table["agent"], table["model"], strict=True))
    several_models = len(set(table["model"]) - {None}) > 1
    return [
        f"{agent} ({model})" if model and (several_models or (agent, None) in entries) else agent
        for agent, model in entries
    ]


def captions(table: Columns) -> list[str]:
    """Say which figure the cells hold, and which marks the entries have."""
    kinds = " or ".join(dict.fromkeys(_FIGURES[kind] for kind in table["ranked_by"]))
    best = " The best is marked." if any(table["best"]) else ""
    marked: dict[str, list[str]] = {}
    for label, marks in dict.fromkeys(zip(_labels(table), table["marks"], strict=True)):
        if marks:
            marked.setdefault(marks, []).append(label)
    return [
        f"Mean ± SD over rounds of the {kinds or 'improvement'}.{best}",
        *(f"Marks of {', '.join(labels)}: {marks}." for marks, labels in marked.items()),
    ]
