"""What a scorer's last line means."""

import json
import math
from dataclasses import dataclass, field

from fmlbench.events import StepStatus


@dataclass(frozen=True)
class Verdict:
    """One split's result. Only a split that is `ok` has a score."""

    status: StepStatus
    reason: str | None = None
    score: float | None = None
    metrics: dict[str, float] = field(default_factory=dict)


def read_verdicts(stdout: str, metric: str) -> tuple[Verdict, Verdict]:
    """Validation, then test. A reason never quotes the line, which holds the test score."""
    try:
        report = json.loads(stdout.rstrip().rpartition("\n")[2].rpartition("\r")[2])
    except (ValueError, RecursionError):
        report = None
    if not isinstance(report, dict):
        unreadable = Verdict("no_result", "the scorer's last line is not a JSON object")
        return unreadable, unreadable
    return _verdict(report, "val", metric), _verdict(report, "test", metric)


def _verdict(report: dict[str, object], split: str, metric: str) -> Verdict:
    reported = report.get(split)
    if not isinstance(reported, dict):
        return Verdict("no_result", f"the scorer reported nothing for {split}")
    return verdict_of(reported, metric)


def verdict_of(reported: dict[str, object], metric: str) -> Verdict:
    numbers = {name: _finite(value) for name, value in reported.items()}
    metrics = {name: number for name, number in numbers.items() if number is not None}
    if problem := reported.get("no_result"):
        return Verdict("no_result", str(problem), metrics=metrics)
    if violation := reported.get("violation"):
        return Verdict("violation", str(violation), metrics=metrics)
    if metric not in metrics:
        fault = "is not a finite number" if metric in reported else "is missing from the result"
        return Verdict("no_result", f"{metric} {fault}", metrics=metrics)
    return Verdict("ok", score=metrics[metric], metrics=metrics)


def _finite(value: object) -> float | None:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    try:
        return float(value) if math.isfinite(value) else None
    except OverflowError:
        return None
