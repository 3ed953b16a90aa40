"""From a scorer's last line to a step's outcome, and from that to the events that end it."""

import json
import math
from dataclasses import dataclass, field

from fmlbench.diffs import Files, code_hash
from fmlbench.events import Event, Scored, Split, StepEnded, StepStatus

_UNCHANGED = "Note: this code is the same as its parent's."


@dataclass(frozen=True)
class Verdict:
    """One split's result. Only a split that is `ok` has a score."""

    status: StepStatus
    reason: str | None = None
    score: float | None = None
    metrics: dict[str, float] = field(default_factory=dict)

    def events(self, step: int, split: Split) -> list[Event]:
        """Return an event for each of its numbers."""
        return [Scored(step=step, split=split, metric=m, value=v) for m, v in self.metrics.items()]


@dataclass(frozen=True)
class Outcome:
    """What came of running a candidate.

    The step's status is that of `val`: nothing on the test side may show in it.
    """

    val: Verdict
    test: Verdict
    output: str  # as the agent may see it
    seconds: float

    @classmethod
    def rejected(cls, reason: str) -> "Outcome":
        """Return the outcome of a step that was never run."""
        verdict = Verdict("rejected", reason)
        return cls(verdict, verdict, "", 0)

    def ended(self, step: int, files: Files, *, unchanged: bool = False) -> StepEnded:
        """Return the event that makes the step count. It holds all that the agent is told."""
        val, parts = self.val, [self.output]
        if unchanged:
            parts.append(_UNCHANGED)
        if val.reason:
            parts.append(f"{val.status}: {val.reason}")
        return StepEnded(
            step=step,
            status=val.status,
            reason=val.reason,
            val_score=val.score,
            test_score=self.test.score if val.status == "ok" else None,
            code_hash=code_hash(files),
            unchanged=unchanged,
            seconds=self.seconds,
            feedback_text="".join(part.removesuffix("\n") + "\n" for part in parts if part),
        )

    def events(self, step: int, files: Files, *, unchanged: bool = False) -> list[Event]:
        """Return the step's scores as events, and last the one that ends it."""
        scores = [*self.val.events(step, "val"), *self.test.events(step, "test")]
        return [*scores, self.ended(step, files, unchanged=unchanged)]


def read_verdicts(stdout: str, metric: str) -> tuple[Verdict, Verdict]:
    """Read a scorer's last line, for validation and for test.

    A reason never quotes the line, which holds the test score.
    """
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
    """Judge the numbers and remarks that were reported for one split."""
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
