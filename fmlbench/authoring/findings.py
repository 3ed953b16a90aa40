"""The lines that `fmlbench task check` prints."""

from typing import Literal, NamedTuple

from fmlbench.evaluation.scoring import Outcome


class CheckResult(NamedTuple):
    """One line of `fmlbench task check`."""

    level: Literal["ok", "note", "problem"]
    subject: str
    text: str


def scores_text(outcome: Outcome) -> str:
    if outcome.val.score is None:
        return f"{outcome.val.status}: {outcome.val.reason}"
    on_test = "no score" if outcome.test.score is None else f"{outcome.test.score:.6g}"
    return f"{outcome.val.score:.6g} on validation, {on_test} on test"
