"""What the official FML-bench harness knows of a task: its range, baseline and results files."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

import yaml
from pydantic import BaseModel

from fmlbench.adapters.logs import finite, read_file, read_json
from fmlbench.authoring.official import SCORED_BY_LOGARITHM, WORST_WHERE_LESS_IS_BETTER
from fmlbench.errors import InputError
from fmlbench.events import Goal


@dataclass(frozen=True)
class Scale:
    """A task's metric as the official scorer reads it."""

    task: str
    raw_metric: str
    direction: str

    @property
    def metric(self) -> str:
        return f"-log10({self.raw_metric})" if self.task == SCORED_BY_LOGARITHM else self.raw_metric

    @property
    def goal(self) -> Goal:
        return "min" if self.direction == "lower" or self.task == SCORED_BY_LOGARITHM else "max"

    def score(self, raw: object) -> float | None:
        value = finite(raw)
        if value is None or self.task != SCORED_BY_LOGARITHM:
            return value
        return 0 - math.log10(value) if value > 0 else None

    def range(self, baseline: float | None) -> dict[str, Any]:
        """Fields of `RunStarted`; none for a task whose range is not known."""
        if (worst := WORST_WHERE_LESS_IS_BETTER.get(self.task)) == "baseline":
            return {"metric_best": 0, "worst_is_baseline": True}
        if worst is not None:
            return {"metric_best": 0, "metric_worst": worst}
        if self.goal == "max" and 0 <= (baseline or 0) <= 1:
            return {"metric_best": 1, "metric_worst": 0}
        return {}

    def score_in(self, results: object, datasets: list[str] | None) -> float | None:
        if isinstance(results, dict) and self.raw_metric in results:
            return self.score(results[self.raw_metric])
        values = [
            finite(means[self.raw_metric])
            for dataset, means in sections(results, "means")
            if self.raw_metric in means and (not datasets or dataset in datasets)
        ]
        known = [value for value in values if value is not None]
        return self.score(fmean(known)) if known and known == values else None


def sections(results: object, name: str) -> Iterator[tuple[str, dict[str, Any]]]:
    for dataset, result in results.items() if isinstance(results, dict) else ():
        if isinstance(result, dict) and isinstance(result.get(name), dict):
            yield dataset, result[name]


def breaks_constraint(results: object) -> bool:
    parts = (part for name in ("means", "final_info_dict") for _, part in sections(results, name))
    return any(part.get("constraint_violated") is True for part in parts)


class _TaskConfig(BaseModel):
    repo_dir: str
    target_files: list[str] = []


@dataclass(frozen=True)
class Checkout:
    folder: Path

    @classmethod
    def find(cls, given: Path | None, results: Path) -> "Checkout | None":
        """The one given, or else the one that the results lie in."""
        if given and not (given / "ml_tasks").is_dir():
            raise InputError(
                f"{given} has no ml_tasks folder. Give --checkout an official checkout."
            )
        places = [given] if given else [results.resolve(), *results.resolve().parents]
        return next((cls(place) for place in places if (place / "ml_tasks").is_dir()), None)

    @cached_property
    def datasets(self) -> dict[str, list[str] | None]:
        """For each task, those whose results make up its score."""
        found = {}
        for file in sorted(self.folder.glob("configs/tasks/*.y*ml")):
            try:
                config = yaml.safe_load(read_file(file))
                listed = (config.get("metrics") or {}).get("include_datasets")
                found[config["benchmark"]["name"]] = list(listed) if listed else None
            except (AttributeError, KeyError, TypeError, yaml.YAMLError):
                raise InputError(f"{file} is no task configuration. Restore it.") from None
        return found

    def baseline_results(self, task: str, split: str) -> object:
        file = self.folder / "ml_tasks" / task / "baseline_results" / f"{split}_info.json"
        return read_json(file) if file.is_file() else None

    def baseline_code(self, task: str, targets: list[str]) -> dict[str, str] | None:
        file = self.folder / "ml_tasks" / task / "config.json"
        if not file.is_file():
            return None
        config = _TaskConfig.model_validate(read_json(file))
        # The checkout's own list, so that a summary from elsewhere cannot name any file to read.
        paths = {
            target: self.folder / config.repo_dir / target
            for target in config.target_files
            if target in targets or not targets
        }
        return {target: read_file(path) for target, path in paths.items() if path.is_file()} or None
