"""Chooses runs by the options --task, --agent, --study and their like."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields

from fmlbench.analysis.sql.at_budget import WHOLE_RUNS, AtBudget
from fmlbench.analysis.sql.connection import define_queries
from fmlbench.errors import InputError, suggest
from fmlbench.store.layout import Store
from fmlbench.store.sql import sql_text
from fmlbench.store.views import Connection, find_run, narrow_view, open_views

_COLUMNS = ("task", "agent", "model", "study", "profile", "task_version", "draw")


@dataclass(frozen=True)
class RunFilter:
    """Keeps the runs that match any of the values given for each column."""

    task: Collection[str] = ()
    agent: Collection[str] = ()
    model: Collection[str] = ()
    run: Collection[str] = ()
    study: Collection[str] = ()
    profile: Collection[str] = ()
    entry: Collection[str] = ()
    task_version: Collection[str] = ()  # or the start of one
    draw: Collection[str] = ()  # as the column `draws` of `entries` has it, or "secret" for any

    def run_ids(self, store: Store) -> set[str] | None:
        """Return the ids of the runs to keep, or None where no filter is given.

        Raises:
            InputError: The store has runs, and none of them matches.
        """
        matches = []
        if self.run:
            matches.append({find_run(store, run) for run in self.run})
        if columns := self._columns():
            with open_views(store) as db:
                found = [_matching(db, name, given) for name, given in columns.items()]
                if not any(found):
                    return set()
            matches += found
        if self.entry:
            narrowed = set.intersection(*matches) if matches else None
            matches.append(_of_entries(store, narrowed, self.entry))
        if not matches:
            return None
        if not (chosen := set.intersection(*matches)):
            raise InputError(
                f"No run matches all of the filters ({self}). `fmlbench runs` lists the runs."
            )
        return chosen

    def open(self, store: Store, at: AtBudget = WHOLE_RUNS) -> Connection:
        """Open the store's views over the chosen runs, as they stood at a budget."""
        db = open_views(store, self.run_ids(store))
        self.narrow_plans(db)
        at.cut(db)
        return db

    def narrow_plans(self, db: Connection) -> None:
        """Keep only the planned runs that the filters ask for, so that no other seems missing."""
        if self.run or self.entry:  # a plan knows neither, so its other runs would seem missing
            narrow_view(db, "planned_runs", "FROM {whole} WHERE false")
        elif columns := self._columns():
            kept = " AND ".join(_condition(name, given) for name, given in columns.items())
            narrow_view(db, "planned_runs", f"FROM {{whole}} WHERE {kept}")

    def _columns(self) -> dict[str, Collection[str]]:
        return {name: getattr(self, name) for name in _COLUMNS if getattr(self, name)}

    def __str__(self) -> str:
        given = (
            (field.name, value) for field in fields(self) for value in getattr(self, field.name)
        )
        return " ".join(f"--{name.replace('_', '-')} {value!r}" for name, value in given)


def _condition(column: str, values: Collection[str]) -> str:
    """Return the SQL that is true of a planned run with one of these values."""
    if column == "task_version":
        return f"({' OR '.join(f'task_version ^@ {sql_text(value)}' for value in values)})"
    if column == "draw":
        any_secret = "secret_id IS NOT NULL" if "secret" in values else "false"
        named = f"draws_name(draw, secret_id) IN ({', '.join(map(sql_text, values))})"
        return f"(draw IS NULL OR {any_secret} OR {named})"
    if column == "agent":  # a plan may have the name from before a `rename`, or after it
        return "agent IN (SELECT unnest([logged_agent, agent]) FROM runs)"
    return f"{column} IN ({', '.join(map(sql_text, values))})"


def _matching(db: Connection, column: str, values: Collection[str]) -> set[str]:
    """Return the ids of the logs with one of these values. A value that none has is an error."""
    if column == "draw":
        return _on_draws(db, values)
    logs = dict(db.execute(f"SELECT run_id, {column} FROM runs").fetchall())
    if column in ("task", "profile", "task_version"):  # a baseline is measured before any run
        measured = db.execute(f"SELECT log_id, {column} FROM seed_scores WHERE run_id IS NULL")
        logs |= dict(measured.fetchall())
    if column == "task_version":
        starts = tuple(value for value in values if value)
        whole = {each for each in logs.values() if each and each.startswith(starts)}
        unmatched = (v for v in values if not v or not any(w.startswith(v) for w in whole))
        values = [*whole, *unmatched]
    return _with_values(logs, column.replace("_", " "), values, set(logs.values()) - {None})


def _on_draws(db: Connection, values: Collection[str]) -> set[str]:
    """Return the ids of the runs on these draws, and of those on tasks without draws."""
    names = db.execute("SELECT draws_name(draw, secret_id) FROM runs").fetchall()
    known = {name for (name,) in names if name}
    if any(name.startswith("secret") for name in known):
        known.add("secret")
    for value in values:
        if names and value not in known:
            raise InputError(f"No run has the draw {value!r}. {suggest(value, known)}")
    kept = db.execute(f"SELECT run_id FROM runs WHERE {_condition('draw', values)}").fetchall()
    return {run_id for (run_id,) in kept}


def _of_entries(store: Store, narrowed: set[str] | None, labels: Collection[str]) -> set[str]:
    """Return the ids of the runs of these entries.

    A label says what differs among the runs in view. So it may be the one that the whole store
    gives, or the one that the other filters leave.
    """
    views = [_entries(store, None)]
    if narrowed is not None:
        views.append(_entries(store, narrowed))
    known = {label for view in views for label in view.values()}
    return set().union(*(_with_values(view, "entry", labels, known) for view in views))


def _entries(store: Store, only: set[str] | None) -> dict[str, str]:
    with open_views(store, only) as db:
        define_queries(db, store, ["variants"], embedder=None)
        return dict(db.execute("SELECT run_id, entry FROM variants").fetchall())


def _with_values(
    logs: Mapping[str, str], what: str, values: Collection[str], known: set[str]
) -> set[str]:
    for value in values:
        if logs and value not in known:
            raise InputError(f"No run has the {what} {value!r}. {suggest(value, known)}")
    return {log_id for log_id, value in logs.items() if value in values}
