"""Rebuilds every step's code from the log alone."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from fmlbench.diffs import with_edits
from fmlbench.store.views import Connection


class StepCode(NamedTuple):
    """One step's editable files. An import that lacks the code has no hash."""

    run_id: str
    step: int
    code_hash: str | None
    files: dict[str, str]


def step_code(db: Connection, run_ids: Collection[str]) -> Iterator[StepCode]:
    """Yield the code of each ended step of these runs, in order and from the baseline on."""
    chosen = "run_id IN (SELECT unnest($1))"
    edits: dict[tuple[str, int], dict[str, str | None]] = defaultdict(dict)
    for run_id, step, path, content in db.execute(
        "SELECT run_id, step, path, content FROM step_log "
        f"WHERE type IN ('baseline_file', 'file_edited') AND {chosen}",
        [list(run_ids)],
    ).fetchall():
        edits[run_id, step][path] = content

    code: dict[tuple[str, int], dict[str, str]] = {}
    for run_id, step, parent, code_hash in db.execute(
        f"SELECT run_id, step, parent_step, code_hash FROM steps_and_baselines WHERE {chosen} "
        "ORDER BY run_id, step",
        [list(run_ids)],
    ).fetchall():
        # Where an import does not record the parent, the edits are against the baseline.
        code[run_id, step] = with_edits(code.get((run_id, parent or 0), {}), edits[run_id, step])
        yield StepCode(run_id, step, code_hash, code[run_id, step])
