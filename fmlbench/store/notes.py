"""Writes the logs that belong to no run."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from fmlbench.events import RunEnded
from fmlbench.store.journal import Journal
from fmlbench.store.layout import Store


@contextmanager
def own_log(store: Store) -> Iterator[Journal]:
    """Open a log that belongs to no run.

    What is appended stays, however the work ends. If nothing is, no log is left.
    """
    with closing(Journal(store)) as journal:
        yield journal
        if store.journal(journal.run_id).exists():
            journal.append(RunEnded(status="finished"))
            journal.seal()
