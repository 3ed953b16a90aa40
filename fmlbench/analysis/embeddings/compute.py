"""Embeds the code that the cache lacks, and saves the vectors as the work goes."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fmlbench.store.history import step_code
from fmlbench.store.layout import Store
from fmlbench.store.sql import Connection, parquet_scan
from fmlbench.store.vector_parts import add_vectors, embedder_folder, sound_parts
from fmlbench.terminal import note, one_line, progress

if TYPE_CHECKING:
    from fmlbench.analysis.embeddings.chunk_cache import Vector
    from fmlbench.analysis.embeddings.embedder import Embedder

_SECONDS_BETWEEN_SAVES = 10
_RUNS_IN_MEMORY = 20


class CannotLoad(Exception):
    """The embedder cannot be loaded. The message gives the cause in one line."""


def missing_code(db: Connection, store: Store, name: str) -> dict[str, str]:
    """Return the hash of each distinct code that has no vector yet, with a run that holds it."""
    parts = [part.table for part in sound_parts(store, name)]
    return dict(
        db.execute(
            "SELECT code_hash, min(run_id) FROM steps_and_baselines "
            f"ANTI JOIN {parquet_scan(parts) if parts else 'no_embeddings'} USING (code_hash) "
            "WHERE code_hash IS NOT NULL GROUP BY code_hash"
        ).fetchall()
    )


def embed_missing(db: Connection, store: Store, name: str) -> int:
    """Embed all the code that has no vector, and return how many this process computed.

    Only one process embeds a store at a time, and the others wait for it.
    """
    from filelock import FileLock, Timeout

    embedder = _load(name)
    folder = embedder_folder(store, name)
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".embedding.lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        note("Waiting for another process that is embedding this store ...")
        lock.acquire()
    try:
        if missing := missing_code(db, store, name):
            _compute(db, store, name, embedder, missing)
    finally:
        lock.release()
    return len(missing)


def _compute(
    db: Connection, store: Store, name: str, embedder: "Embedder", missing: dict[str, str]
) -> None:
    """Compute the missing vectors, and save them every few seconds and when interrupted."""
    from fmlbench.analysis.embeddings.chunk_cache import ChunkCache

    unsaved: dict[str, Vector] = {}
    saved_at = time.monotonic()

    def save() -> None:
        batch = dict(unsaved)
        unsaved.clear()
        if batch:
            add_vectors(store, name, list(batch), np.stack(list(batch.values())))

    label = f"Embedding {len(missing):,} versions of the code on the {embedder.device.upper()}"
    with progress(label, len(missing)) as advance, ChunkCache(store, name) as chunks:
        try:
            for code_hash, vector in embedder.embed(_texts(db, missing), chunks):
                unsaved[code_hash] = vector
                advance(1)
                if time.monotonic() - saved_at > _SECONDS_BETWEEN_SAVES:
                    save()
                    saved_at = time.monotonic()
        finally:
            save()


def _texts(db: Connection, missing: dict[str, str]) -> Iterator[tuple[str, str]]:
    """Yield each missing hash with its text, rebuilding the code of a few runs at a time."""
    from fmlbench.analysis.embeddings.embedder import embedded_text

    left = set(missing)
    run_ids = sorted(set(missing.values()))
    for start in range(0, len(run_ids), _RUNS_IN_MEMORY):
        for step in step_code(db, run_ids[start : start + _RUNS_IN_MEMORY]):
            if step.code_hash in left:
                left.remove(step.code_hash)
                yield step.code_hash, embedded_text(step.files)


def _load(name: str) -> "Embedder":
    """Load the model of this name or folder, or raise `CannotLoad`."""
    try:
        if not Path(name).is_dir():
            _fetch_config(name)
        with progress(f"Loading {name}"):
            from fmlbench.analysis.embeddings.embedder import Embedder

            return Embedder(name)
    except Exception as error:  # the hub and each model class raise types of their own
        raise CannotLoad(one_line(str(error).strip().partition("\n")[0], 160)) from error


def _fetch_config(name: str) -> None:
    """Fetch the model's configuration, so that a wrong name fails before torch's slow import."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.utils.tqdm import disable_progress_bars

    if name.startswith(("/", ".", "~")):
        raise FileNotFoundError("no such folder")
    disable_progress_bars()
    if not isinstance(try_to_load_from_cache(name, "config.json"), str):
        hf_hub_download(name, "config.json")
