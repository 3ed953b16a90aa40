"""The run that another is made from, and the start of the new run's log."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import count, takewhile
from typing import Any

from fmlbench.errors import InputError
from fmlbench.events import Event, RunStarted, StepConfirmed, StepEnded, StepLabelled
from fmlbench.lab.inheritance import Inheritance
from fmlbench.lab.options import RunOptions
from fmlbench.lab.resume import LoggedRun
from fmlbench.store.imported import mark_imported
from fmlbench.store.layout import Store, new_run_id
from fmlbench.store.logs import stored_rows
from fmlbench.store.merge import add_log
from fmlbench.store.rows import Row, event_of, next_row
from fmlbench.store.verify import verified
from fmlbench.store.views import open_views

_NOTES = (StepConfirmed.type, StepLabelled.type)
_STATE = """
SELECT excluded, agent, status, has_result(status, stop_reason), extended_by, superseded
FROM runs WHERE run_id = ?
"""
_LOGS_ABOUT = "SELECT DISTINCT run_id FROM log WHERE about_run = $1 AND run_id <> $1 ORDER BY 1"


@dataclass(frozen=True)
class SourceRun:
    """A stored run with its whole log, and what the store says of it now."""

    store: Store
    logged: LoggedRun
    rows: list[Row]
    notes: list[Row]  # its confirmations and labels that other logs hold
    agent: str  # its name, after any `rename`
    status: str
    has_result: bool  # it has ended as the tables count a run
    extended_by: str | None
    superseded: bool

    @classmethod
    def read(cls, store: Store, run_id: str) -> "SourceRun":
        """Read a run. One that is excluded is refused, or its steps would count again."""
        store.require_writable()
        logged = LoggedRun.read(store, run_id)
        rows = list(verified(stored_rows(store, run_id), run_id))
        with open_views(store) as db:
            excluded, *state = db.execute(_STATE, [run_id]).fetchall()[0]
            logs = [log_id for (log_id,) in db.execute(_LOGS_ABOUT, [run_id]).fetchall()]
        if excluded:
            raise InputError(
                f"Run {run_id} is excluded. `fmlbench exclude {run_id} --undo` takes it back in."
            )
        about = (row for log in logs for row in verified(stored_rows(store, log), log))
        notes = [row for row in about if row.get("about_run") == run_id and row["type"] in _NOTES]
        return cls(store, logged, rows, notes, *state)

    @property
    def run_id(self) -> str:
        return self.logged.run_id

    @cached_property
    def last_step(self) -> int:
        """The last step that has ended, and all before it too."""
        return len(ends_of_steps(self.rows))

    @property
    def confirm_seeds(self) -> int:
        """The number of fresh seeds that its first confirmation fixed, or 0."""
        later = (row for row in self.rows + self.notes if row["type"] == StepConfirmed.type)
        first = min(later, key=lambda row: row["ts"], default={})
        return self.logged.started.confirm_seeds or int(first.get("confirm_seeds", 0))

    def with_notes(self, rows: list[Row], last_step: int) -> list[Row]:
        """Add the notes on the steps up to this one, as if made at the end of these rows."""
        when = {name: rows[-1][name] for name in ("attempt", "elapsed")}
        return rows + [note | when for note in self.notes if note["step"] <= last_step]

    def ever(self, field: str, value: str) -> bool:
        """Tell whether any attempt logged this value, such as the sandbox "none"."""
        return any(row.get(field) == value for row in self.rows)

    def started(
        self, options: RunOptions, inheritance: Inheritance, place: str, **changes: Any
    ) -> RunStarted:
        """Return the first event of a run that is made from this one. `place` finds its task."""
        settings = {"task": place, "options": options.model_dump()}
        own: dict[str, Any] = {
            **options.model_dump(include={"agent", "max_seconds", "max_tokens", "max_cost_usd"}),
            "steps_assigned": options.steps,
            "extended_from": None,
            "settings": settings | {"inheritance": inheritance.model_dump(mode="json")},
        }
        return RunStarted(**self.logged.started.model_dump() | own | changes)

    def begin_log(self, opening: Iterable[Event], inherited: Iterable[Row]) -> str:
        """Write a new run's first events, and then copies of these rows. Return the run's id."""
        run_id = new_run_id()
        if self.logged.imported:
            mark_imported(self.store, run_id)
        add_log(self.store, _chained(run_id, opening, inherited), run_id)
        return run_id


def ends_of_steps(rows: list[Row]) -> dict[int, float]:
    """Give each step after the baseline the run's time at its end, up to one that has not ended."""
    ends = {row["step"]: row["elapsed"] for row in rows if row["type"] == StepEnded.type}
    return {step: ends[step] for step in takewhile(ends.__contains__, count(1))}


def _chained(run_id: str, opening: Iterable[Event], inherited: Iterable[Row]) -> Iterator[Row]:
    """Chain the events anew. A copy keeps its times, so that `--at-time` finds it where it was."""
    row = None
    for event in opening:
        yield (row := next_row(row, event, run_id, 0, 0))
    for old in inherited:
        about = {"about_run": run_id} if "about_run" in old else {}
        copy, moment = (
            event_of(old | about | {"inherited": True}),
            datetime.fromisoformat(old["ts"]),
        )
        yield (row := next_row(row, copy, run_id, old["attempt"], old["elapsed"], moment))
