"""Remembers which logs came from elsewhere, since such a log is the same as one written here."""

from pathlib import Path

from fmlbench.store.layout import Store, atomic_write


def mark_imported(store: Store, run_id: str) -> None:
    """Mark a log as a stranger's. Call this before the log is added, so no kill leaves it bare."""
    store.migrate()
    with atomic_write(_mark(store, run_id)) as draft:
        draft.touch()


def was_imported(store: Store, run_id: str) -> bool:
    return _mark(store, run_id).exists()


def _mark(store: Store, run_id: str) -> Path:
    return store.runs / f".{run_id}.imported"
