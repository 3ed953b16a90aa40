"""Finds the earlier step from which each step's change is counted."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from fmlbench.store.views import Connection


class Lineage(NamedTuple):
    """One step's place in its run's tree."""

    valid: bool
    parent: int
    valid_ancestor: int  # so that the step which mends a crash gets credit for the whole change


def step_tree(db: Connection, run_ids: Collection[str]) -> dict[str, dict[int, Lineage]]:
    """Return each step's lineage, by run and step. The baseline stands in for an unknown parent."""
    trees: dict[str, dict[int, Lineage]] = defaultdict(lambda: {0: Lineage(True, 0, 0)})
    for run_id, step, parent, valid in db.execute(
        "SELECT run_id, step, parent_step, valid FROM steps "
        "WHERE run_id IN (SELECT unnest($1)) ORDER BY step",
        [list(run_ids)],
    ).fetchall():
        tree = trees[run_id]
        parent = parent if parent in tree else 0
        ancestor = parent if tree[parent].valid else tree[parent].valid_ancestor
        tree[step] = Lineage(valid, parent, ancestor)
    return trees
