"""The run that another is made from, and the start of the new run's log."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import count
from typing import Any

from fmlbench.errors import InputError
from fmlbench.events import Event, RunStarted, StepEnded
from fmlbench.lab.inheritance import Inheritance
from fmlbench.lab.options import RunOptions
from fmlbench.lab.resume import LoggedRun
from fmlbench.store.imported import mark_imported, was_imported
from fmlbench.store.layout import Store, new_run_id
from fmlbench.store.logs import stored_rows
from fmlbench.store.merge import add_log
from fmlbench.store.rows import Row, event_of, next_row
from fmlbench.store.verify import verified
from fmlbench.store.views import open_views


@dataclass(frozen=True)
class SourceRun:
    """A stored run with its whole log, and what the store says of it now."""

    store: Store
    logged: LoggedRun
    rows: list[Row]
    agent: str  # its name, after any `rename`
    status: str
    stop_reason: str | None
    extended_by: str | None

    @classmethod
    def read(cls, store: Store, run_id: str) -> "SourceRun":
        """Read a run. One that is excluded is refused, or its steps would count again."""
        store.require_writable()
        logged = LoggedRun.read(store, run_id)
        rows = list(verified(stored_rows(store, run_id), run_id))
        with open_views(store) as db:
            excluded, *state = db.execute(
                "SELECT excluded, agent, status, stop_reason, extended_by FROM runs "
                "WHERE run_id = ?",
                [run_id],
            ).fetchall()[0]
        if excluded:
            raise InputError(
                f"Run {run_id} is excluded. `fmlbench exclude {run_id} --undo` takes it back in."
            )
        return cls(store, logged, rows, *state)

    @property
    def run_id(self) -> str:
        return self.logged.run_id

    @cached_property
    def last_step(self) -> int:
        """The last step that has ended, and all before it too."""
        ended = {row["step"] for row in self.rows if row["type"] == StepEnded.type}
        return next(step for step in count() if step + 1 not in ended)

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
        if was_imported(self.store, self.run_id):
            mark_imported(self.store, run_id)
        add_log(self.store, _chained(run_id, opening, inherited), run_id)
        return run_id


def _chained(run_id: str, opening: Iterable[Event], inherited: Iterable[Row]) -> Iterator[Row]:
    """Chain the events anew. A copy keeps its times, so that `--at-time` finds it where it was."""
    row = None
    for event in opening:
        yield (row := next_row(row, event, run_id, 0, 0))
    for old in inherited:
        copy, moment = event_of(old | {"inherited": True}), datetime.fromisoformat(old["ts"])
        yield (row := next_row(row, copy, run_id, old["attempt"], old["elapsed"], moment))
