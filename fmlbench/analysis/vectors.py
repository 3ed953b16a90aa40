"""The embeddings of a store's steps: computed on demand, and kept in the store's cache."""

import secrets
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock

from fmlbench.analysis.embedder import Embedder, embedded_text
from fmlbench.digests import digest
from fmlbench.errors import FmlbenchError
from fmlbench.places import embedder_names
from fmlbench.store.history import step_code
from fmlbench.store.layout import Store, written_aside
from fmlbench.store.views import Connection
from fmlbench.terminal import note, one_line, progress

SCHEMA = pa.schema(
    {"code_hash": pa.string(), "embedder": pa.string(), "vector": pa.list_(pa.float32())}
)
_SECONDS_BETWEEN_SAVES = 10
_RUNS_IN_MEMORY = 50


class _CannotLoad(Exception):
    pass


@dataclass(frozen=True)
class Embedded:
    name: str
    rows: dict[str, int]
    vectors: pa.Array


class Vectors:
    def __init__(self, db: Connection, store: Store, embedders: str | None) -> None:
        self._db = db
        self._store = store
        self._names = embedder_names(embedders)
        self._embedded: Embedded | None = None
        self._lock = threading.Lock()

    def of(self, code_hashes: pa.Array) -> pa.Array:
        embedded = self.ready()
        rows = [embedded.rows.get(code_hash) for code_hash in code_hashes.to_pylist()]
        return embedded.vectors.take(pa.array(rows, pa.int64()))

    def ready(self) -> Embedded:
        with self._lock:
            if self._embedded is None:
                self._embedded = self._with_first_that_loads()
            return self._embedded

    def _with_first_that_loads(self) -> Embedded:
        # For each distinct code, one run that holds it.
        needed = dict(
            self._db.execute(
                "SELECT code_hash, min(run_id) FROM steps_and_baselines "
                "WHERE code_hash IS NOT NULL GROUP BY code_hash"
            ).fetchall()
        )
        if not needed:
            return Embedded(self._names[0], {}, pa.array([], SCHEMA.field("vector").type))
        failures = []
        for name in self._names:
            try:
                embedded = self._with(name, needed)
            except _CannotLoad as failure:
                failures.append(f"{name} ({failure})")
                continue
            passed_over = f"; could not load {', '.join(failures)}" if failures else ""
            note(f"Embedder: {embedded.name}{passed_over}")
            return embedded
        raise FmlbenchError(
            f"Could not load the embedder {', nor '.join(failures)}. Name another model or a "
            "folder with --embedder, for example --embedder FacebookAI/roberta-base. Figures "
            "from different embedders are not comparable."
        )

    def _with(self, name: str, needed: dict[str, str]) -> Embedded:
        folder = self._store.cache / "embeddings" / digest(name)[:16]
        embedded = _read(folder, name)
        if needed.keys() <= embedded.rows.keys():
            return embedded
        embedder = _load(name)
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".lock"):
            known = _read(folder, name).rows  # another process may have done some meanwhile
            missing = {code: run for code, run in needed.items() if code not in known}
            self._compute(embedder, name, folder, missing)
        return _read(folder, name)

    def _compute(
        self, embedder: Embedder, name: str, folder: Path, missing: dict[str, str]
    ) -> None:
        unsaved: list[dict[str, object]] = []
        saved_at = time.monotonic()
        label = f"Embedding {len(missing)} versions of the code on the {embedder.device.upper()}"
        try:
            with progress(label, len(missing)) as advance:
                for code_hash, text in self._texts(missing):
                    vector = embedder.embed(text)
                    unsaved.append({"code_hash": code_hash, "embedder": name, "vector": vector})
                    advance(1)
                    if time.monotonic() - saved_at > _SECONDS_BETWEEN_SAVES:
                        batch, unsaved, saved_at = unsaved, [], time.monotonic()
                        _save(folder, batch)
        finally:
            _save(folder, unsaved)

    def _texts(self, missing: dict[str, str]) -> Iterator[tuple[str, str]]:
        left = set(missing)
        run_ids = sorted(set(missing.values()))
        for start in range(0, len(run_ids), _RUNS_IN_MEMORY):
            for step in step_code(self._db, run_ids[start : start + _RUNS_IN_MEMORY]):
                if step.code_hash in left:
                    left.remove(step.code_hash)
                    yield step.code_hash, embedded_text(step.files)


def _load(name: str) -> Embedder:
    try:
        if not Path(name).is_dir():
            _fetch_config(name)
        with progress(f"Loading {name}"):
            return Embedder(name)
    except Exception as error:  # the hub and each model class raise types of their own
        raise _CannotLoad(one_line(str(error).strip().partition("\n")[0], 160)) from error


def _fetch_config(name: str) -> None:
    """Fails at once, before the seconds that importing torch takes."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.utils.tqdm import disable_progress_bars

    if name.startswith(("/", ".", "~")):
        raise FileNotFoundError("no such folder")
    disable_progress_bars()
    if not isinstance(try_to_load_from_cache(name, "config.json"), str):
        hf_hub_download(name, "config.json")


def _read(folder: Path, name: str) -> Embedded:
    tables = [pq.ParquetFile(path).read() for path in sorted(folder.glob("*.parquet"))]
    table = pa.concat_tables(tables) if tables else SCHEMA.empty_table()
    rows = {code_hash: row for row, code_hash in enumerate(table["code_hash"].to_pylist())}
    return Embedded(name, rows, table["vector"].combine_chunks())


def _save(folder: Path, rows: list[dict[str, object]]) -> None:
    if rows:
        with written_aside(folder / f"{secrets.token_hex(8)}.parquet") as draft:
            pq.write_table(pa.Table.from_pylist(rows, SCHEMA), draft, use_dictionary=["embedder"])
