"""Reads FML-bench's `{dataset: {"means": {metric: value}}}`, or a flat `{metric: value}`.

`key` is `metric`, or `dataset,dataset:metric`. The datasets' values are averaged.
"""

import contextlib
import re
from collections.abc import Iterator
from statistics import fmean
from typing import Any

from fmlbench.adapters.results import NoResult
from fmlbench.adapters.results.json import documents
from fmlbench.adapters.results.records import leading_value
from fmlbench.adapters.results.values import number

FLAG = "constraint_violated"
# On validation, the official scripts write no flag. They raise this.
_REFUSAL = re.compile(r"^ValueError: Invalid results: ", re.MULTILINE)


def read(text: str, key: str) -> dict[str, object]:
    """Return the mean of the metric and of each number beside it, and any violation."""
    listed, _, metric = key.rpartition(":")
    wanted = [name.strip() for name in listed.split(",") if name.strip()]
    results = leading_value(documents(text)[-1])
    if not isinstance(results, dict):
        raise NoResult("it is cut short or is not a JSON object")
    chosen = [
        results[name] for name, _ in sections(results, "means") if name in wanted or not wanted
    ]
    means = [entry["means"] for entry in chosen if metric in entry["means"]]
    if not means and metric not in results:
        raise NoResult(f"it lacks {metric} for {listed}" if wanted else f"it lacks {metric}")

    def average(name: str) -> float:
        return fmean(number(each.get(name), name) for each in means or [results])

    report: dict[str, object] = {metric: average(metric)}
    if means:
        for name in means[0]:
            with contextlib.suppress(NoResult):
                report[name] = average(name)
    parts = [entry.get(name) for entry in chosen for name in ("means", "final_info_dict")]
    if any(isinstance(each, dict) and each.get(FLAG) for each in [results, *chosen, *parts]):
        report["violation"] = f"the result is flagged {FLAG}"
    return report


def reports_violation(stderr: str) -> bool:
    """Tell whether an official script that failed did so because a constraint was broken."""
    return bool(_REFUSAL.search(stderr))


def sections(results: object, name: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each dataset that has the section `name`, such as "means", with that section."""
    if isinstance(results, dict):
        for dataset, result in results.items():
            if isinstance(result, dict) and isinstance(result.get(name), dict):
                yield dataset, result[name]
