"""From an outcome to its events, and from those events to what the agent sees.

An agent's `Step` is always built from events, so the log holds all that it was shown.
"""

from collections.abc import Mapping, Sequence

from fmlbench.diffs import code_hash
from fmlbench.evaluation.stages import Outcome
from fmlbench.events import Event, Scored, Split, StepEnded
from fmlbench.lab.types import FrozenDict, Step

_UNCHANGED = "Note: this code is the same as its parent's."


def ending_events(
    step: int, files: Mapping[str, str], outcome: Outcome, *, unchanged: bool = False
) -> list[Event]:
    val, test = outcome.val, outcome.test
    splits: dict[Split, Mapping[str, float]] = {"val": val.metrics, "test": test.metrics}
    scores: list[Event] = [
        Scored(step=step, split=split, metric=metric, value=value)
        for split, metrics in splits.items()
        for metric, value in metrics.items()
    ]
    told = [outcome.output, _UNCHANGED * unchanged, val.reason and f"{val.status}: {val.reason}"]
    ended = StepEnded(
        step=step,
        status=val.status,
        reason=val.reason,
        val_score=val.score,
        test_score=test.score if val.status == "ok" else None,
        code_hash=code_hash(files),
        unchanged=unchanged,
        seconds=outcome.seconds,
        feedback_text="".join(part.removesuffix("\n") + "\n" for part in told if part),
    )
    return [*scores, ended]


def visible_step(
    events: Sequence[Event],
    parent: Step | None,
    idea: str,
    files: Mapping[str, str],
    feedback: Split,
) -> Step:
    ended = events[-1]
    assert isinstance(ended, StepEnded)
    assert ended.step is not None
    metrics = {e.metric: e.value for e in events if isinstance(e, Scored) and e.split == "val"}
    return Step(
        number=ended.step,
        parent=parent,
        idea=idea,
        files=FrozenDict(files),
        status=ended.status,
        score=ended.val_score if feedback == "val" else ended.test_score,
        metrics=FrozenDict(metrics),
        output=ended.feedback_text or "",
        reason=ended.reason,
    )
