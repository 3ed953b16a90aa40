"""Logs a user's decisions about runs: which to leave out, and what to call their agent."""

from collections.abc import Iterable

from fmlbench.errors import InputError
from fmlbench.events import RunExcluded, RunRenamed
from fmlbench.store.layout import Store
from fmlbench.store.notes import own_log
from fmlbench.store.views import Connection, find_run, open_views
from fmlbench.terminal import warn

MAX_NAME_CHARACTERS = 200
_DERIVED = """
SELECT run_id, source, source IS NOT DISTINCT FROM extended_from AS is_longer
FROM (SELECT *, unnest([extended_from, forked_from, rescored_from]) AS source FROM runs)
WHERE source IN $1 AND run_id NOT IN $1 AND NOT excluded
ORDER BY is_longer DESC, run_id
"""


def exclude_runs(
    store: Store, wanted: Iterable[str], excluded: bool, reason: str | None
) -> dict[str, bool]:
    """Exclude these runs or take them back in, and return for each id whether that is a change."""
    run_ids = _found(store, wanted)
    with open_views(store) as db:
        if excluded:
            _mind_derived_runs(db, run_ids)
        rows = db.execute("SELECT run_id, excluded_why FROM runs WHERE excluded").fetchall()
    reasons = dict(rows)
    changes = {
        run_id: reasons.get(run_id) != reason if excluded else run_id in reasons
        for run_id in run_ids
    }
    with own_log(store) as log:
        for run_id in filter(changes.get, run_ids):
            log.append(RunExcluded(about_run=run_id, excluded=excluded, reason=reason))
    return changes


def _mind_derived_runs(db: Connection, run_ids: list[str]) -> None:
    """Name the runs through which these runs' steps would still count."""
    for run_id, source, is_longer in db.execute(_DERIVED, [run_ids]).fetchall():
        if is_longer:
            raise InputError(
                f"Run {source} has been extended as run {run_id}, which holds its steps. "
                "Exclude both, or only the longer one."
            )
        warn(f"run {run_id} was made from run {source}, and still counts.")


def rename_runs(store: Store, wanted: Iterable[str], name: str, *, merge: bool) -> None:
    """Give these runs an agent name. A merge takes in the runs that already have that name."""
    if not name or len(name) > MAX_NAME_CHARACTERS or not name.isprintable():
        raise InputError(f"A name is one line of 1 to {MAX_NAME_CHARACTERS} characters.")
    run_ids = set(_found(store, wanted))
    with open_views(store) as db:
        named = dict(
            db.execute("SELECT run_id, merged FROM runs WHERE agent = ?", [name]).fetchall()
        )
    if merge:
        run_ids |= named.keys()
    with own_log(store) as log:
        for run_id in sorted(run_ids):
            if named.get(run_id) != merge:
                log.append(RunRenamed(about_run=run_id, agent=name, merged=merge))


def _found(store: Store, wanted: Iterable[str]) -> list[str]:
    """Return the runs' ids, each once. Nothing is logged unless all of them are found."""
    store.require_writable()
    return list(dict.fromkeys(find_run(store, each) for each in wanted))
