"""Scores a task's results as the official scorer does."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Literal, NamedTuple

from fmlbench.adapters.numbers import finite
from fmlbench.adapters.results.fml import FLAG, sections
from fmlbench.events import Goal

Worst = float | Literal["baseline"]

# The official scorer holds these, and no file of a task does. Where more is better it is 0 to 1.
_WORST_WHERE_LESS_IS_BETTER: dict[str, Worst] = {
    "Causality_causalml": "baseline",
    "Causality_gcastle": "baseline",
    "Fairness_and_Bias_aif360": 1.0,
    "Fairness_fairlearn": 1.0,
    "Privacy_privacymeter": 0.5,
    "Unlearning_open_unlearning": "baseline",
}
_SCORED_BY_LOGARITHM = "Unlearning_open_unlearning"


class MetricRange(NamedTuple):
    best: float
    worst: Worst

    @property
    def fields(self) -> dict[str, Any]:
        """The fields of `RunStarted` that give this range."""
        if self.worst == "baseline":
            return {"metric_best": self.best, "worst_is_baseline": True}
        return {"metric_best": self.best, "metric_worst": self.worst}

    def holds(self, baseline: float) -> bool:
        """Tell whether a baseline lies in the range. If it is the worst, less is better."""
        if self.worst == "baseline":
            return baseline >= self.best
        return min(self.best, self.worst) <= baseline <= max(self.best, self.worst)


@dataclass(frozen=True)
class Scale:
    """A task's metric, with the name, goal and range that the official scorer gives it."""

    task: str
    raw_metric: str
    direction: str

    @property
    def is_logarithmic(self) -> bool:
        return self.task == _SCORED_BY_LOGARITHM

    @property
    def metric(self) -> str:
        return f"-log10({self.raw_metric})" if self.is_logarithmic else self.raw_metric

    @property
    def goal(self) -> Goal:
        return "min" if self.direction == "lower" or self.is_logarithmic else "max"

    def range(self, baseline: float | None = None) -> MetricRange | None:
        """Return the metric's range, or None if it is not known or `baseline` belies it."""
        if self.task in _WORST_WHERE_LESS_IS_BETTER:
            return MetricRange(0.0, _WORST_WHERE_LESS_IS_BETTER[self.task])
        if self.direction == "higher" and (baseline is None or 0 <= baseline <= 1):
            return MetricRange(1.0, 0.0)
        return None

    def score(self, raw: object) -> float | None:
        """Turn a value of the raw metric into a score, or None if it gives none."""
        value = finite(raw)
        if value is None or not self.is_logarithmic:
            return value
        return 0 - math.log10(value) if value > 0 else None  # not -0.0 for a value of 1

    def score_in(self, results: object, datasets: Sequence[str]) -> float | None:
        """Score a results file: its flat metric, or else the mean of `datasets` (default: all)."""
        if isinstance(results, dict) and self.raw_metric in results:
            return self.score(results[self.raw_metric])
        values = [
            finite(means[self.raw_metric])
            for dataset, means in sections(results, "means")
            if self.raw_metric in means and (not datasets or dataset in datasets)
        ]
        known = [value for value in values if value is not None]
        return self.score(fmean(known)) if known and known == values else None


def breaks_constraint(results: object) -> bool:
    """Tell whether a results file flags any dataset as violating the task's constraint."""
    parts = (part for name in ("means", "final_info_dict") for _, part in sections(results, name))
    return any(part.get(FLAG) is True for part in parts)
