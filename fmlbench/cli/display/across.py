"""Lays out `results_table` for people: tasks down, and entries across."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fmlbench.cli.display import paper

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


def entries_across(
    columns: Sequence[str], rows: Sequence[Sequence[Any]]
) -> tuple[list[str], list[list[Any]]]:
    """Turn a row for each task and entry into a row for each task. Return the header and rows."""
    table = {name: [row[n] for row in rows] for n, name in enumerate(columns)}
    context = paper.chosen_columns(table, ["profile"])
    means, sds = (paper.numbers(name, table[name], 3) for name in ("mean", "sd"))
    several_models = len(set(table["model"]) - {None}) > 1
    lines: dict[tuple[Any, ...], dict[str, Spread]] = {}
    overall: dict[str, float] = {}
    for n, (mean, sd) in enumerate(zip(means, sds, strict=True)):
        row = {name: values[n] for name, values in table.items()}
        label = row["agent"]
        if row["model"] and (several_models or _also_without_a_model(table, label)):
            label = f"{label} ({row['model']})"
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


def _also_without_a_model(table: dict[str, list[Any]], agent: str) -> bool:
    return (agent, None) in zip(table["agent"], table["model"], strict=True)


def caption(columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    """Say which figure the cells hold."""
    kinds = dict.fromkeys(_FIGURES[row[columns.index("ranked_by")]] for row in rows)
    return (
        f"Mean ± SD over rounds of the {' or '.join(kinds) or 'improvement'}. The best is marked."
    )
