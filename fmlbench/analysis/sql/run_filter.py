"""Chooses runs by the options --task, --agent, --model and --run."""

from collections.abc import Collection
from dataclasses import dataclass

from fmlbench.errors import InputError, suggest
from fmlbench.store.layout import Store
from fmlbench.store.views import Connection, find_run, open_views


@dataclass(frozen=True)
class RunFilter:
    """Keeps the runs that match any of the values given for each column."""

    task: Collection[str] = ()
    agent: Collection[str] = ()
    model: Collection[str] = ()
    run: Collection[str] = ()

    def run_ids(self, store: Store) -> set[str] | None:
        """Return the ids of the runs to keep, or None where no filter is given."""
        matches = []
        if self.run:
            matches.append({find_run(store, run) for run in self.run})
        wanted = {"task": self.task, "agent": self.agent, "model": self.model}
        if any(wanted.values()):
            with open_views(store) as db:
                matches += [_matching(db, name, given) for name, given in wanted.items() if given]
        return set.intersection(*matches) if matches else None


def _matching(db: Connection, column: str, values: Collection[str]) -> set[str]:
    """Return the ids of the logs with one of these values. A value that none has is an error."""
    logs = dict(db.execute(f"SELECT run_id, {column} FROM runs").fetchall())
    if column == "task":  # a baseline may have been measured on a task that has no run yet
        measured = db.execute("SELECT log_id, task FROM seed_scores WHERE run_id IS NULL")
        logs |= dict(measured.fetchall())
    known = set(logs.values()) - {None}
    for value in values:
        if logs and value not in known:
            raise InputError(f"No run has the {column} {value!r}. {suggest(value, known)}")
    return {log_id for log_id, value in logs.items() if value in values}
