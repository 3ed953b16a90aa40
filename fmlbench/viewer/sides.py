"""Sets two runs, or two steps, side by side."""

from dataclasses import dataclass

from fmlbench.diffs import Files, edits_between, unified_diff
from fmlbench.store.history import step_code
from fmlbench.store.sql import Connection, Record
from fmlbench.viewer.steps import Search, StepDetails, read_step


@dataclass(frozen=True)
class Side:
    """One of the two. Where whole runs are compared, `step` is the run's result."""

    search: Search
    step: StepDetails | None
    code: Files | None  # None where the log lacks it


def read_side(db: Connection, search: Search, wanted: str | None) -> Side:
    """Read the step that is wanted, or else the selected step, or else the baseline."""
    run_id = search.run.run_id
    row = search.step(wanted) if wanted else search.steps.get(search.run.selected_step or 0)
    if row is None:
        return Side(search, None, None)
    found = (each for each in step_code(db, [run_id]) if each.step == row.step)
    code = next((each.files for each in found if each.code_hash), None)
    return Side(search, read_step(db, search.run, row), code)


def differences(left: Side, right: Side) -> list[Record] | None:
    """Return the edits from the left side's code to the right's, or None if either is unknown."""
    if left.code is None or right.code is None:
        return None
    return [
        Record(path=path, content=text, diff=unified_diff(path, left.code.get(path), text))
        for path, text in edits_between(left.code, right.code).items()
    ]
