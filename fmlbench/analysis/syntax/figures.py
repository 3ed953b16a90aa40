"""Computes the figures of syntax for each run, and keeps them in the store's cache."""

import json
from collections.abc import Iterable
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from fmlbench.analysis.syntax import changes
from fmlbench.analysis.syntax.lineage import Lineage, step_tree
from fmlbench.digests import digest, file_digest
from fmlbench.store.caches import read_memo, writable_cache, write_memo
from fmlbench.store.history import StepCode, step_code
from fmlbench.store.layout import Store
from fmlbench.store.views import Connection
from fmlbench.terminal import progress

_RUNS_IN_MEMORY = 20
# Unlike a sorted list of the steps, this digest takes no memory for each of them.
_SHAPES = """
SELECT run_id, hex(bit_xor(md5_number((step, parent_step, valid, code_hash)::VARCHAR)))
FROM steps_and_baselines
GROUP BY run_id
HAVING count(code_hash) FILTER (step = 0) = 1
"""


def code_figures(db: Connection, store: Store) -> dict[str, str]:
    """Return the figures, as JSON, of each run whose code is on record.

    A run is read again when its steps change, or the source of this package does.
    """
    recipe = digest([file_digest(file) for file in sorted(Path(__file__).parent.glob("*.py"))])[:16]
    folder = writable_cache(store) / "syntax" / recipe
    files = {run_id: folder / f"{shape}.json" for run_id, shape in db.execute(_SHAPES).fetchall()}
    figures = {run_id: text for run_id, file in files.items() if (text := read_memo(file))}
    if missing := sorted(files.keys() - figures.keys()):
        with progress(f"Reading the code of {len(missing)} run(s)", len(missing)) as advance:
            for start in range(0, len(missing), _RUNS_IN_MEMORY):
                for run_id, text in _computed(db, missing[start : start + _RUNS_IN_MEMORY]):
                    figures[run_id] = text
                    _save(files[run_id], text)
                    advance(1)
    return figures


def _save(file: Path, text: str) -> None:
    with suppress(OSError):  # a full disk must not stop the answer
        file.parent.mkdir(parents=True, exist_ok=True)
        write_memo(file, text)


def _computed(db: Connection, run_ids: list[str]) -> Iterable[tuple[str, str]]:
    tree = step_tree(db, run_ids)
    for run_id, steps in groupby(step_code(db, run_ids), lambda step: step.run_id):
        yield run_id, json.dumps(_of_run(list(steps), tree[run_id]))


def _of_run(steps: list[StepCode], tree: dict[int, Lineage]) -> dict[str, object]:
    """Return one run's diversity of method, and the size of each step's change."""
    reader = changes.CodeReader(steps[0].files)
    code = {step.step: reader.read(step.files) for step in steps}
    hashes = {step.step: step.code_hash for step in steps}
    figures = []
    for step in (each.step for each in steps[1:] if each.code_hash):
        since_valid = changes.change(code[tree[step].valid_ancestor], code[step])
        figures.append(
            {
                "step": step,
                "changed": hashes[step] != hashes[tree[step].valid_ancestor],
                "method": since_valid.method,
                "other": since_valid.other,
                "unused": changes.newly_unused(code[tree[step].parent], code[step]),
            }
        )
    valid = [code[each.step] for each in steps[1:] if each.code_hash and tree[each.step].valid]
    return {"diversity": changes.mean_distance(valid) if valid else None, "steps": figures}
