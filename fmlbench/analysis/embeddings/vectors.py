"""Serves the embeddings of a store's steps from its cache, and has the missing ones computed."""

import sys
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray

from fmlbench.analysis.embeddings.compute import CannotLoad, embed_missing, missing_code
from fmlbench.errors import FmlbenchError
from fmlbench.places import embedder_names
from fmlbench.store.layout import Store
from fmlbench.store.sql import Connection, parquet_scan
from fmlbench.store.vector_parts import PART_ROWS, sound_parts
from fmlbench.store.views import lay_embeddings
from fmlbench.terminal import note

if TYPE_CHECKING:
    import pyarrow as pa

# Mapped pages count as memory, so only a few parts stay mapped.
_PARTS_MAPPED = 8
# Windows would let nobody add to a part while it is mapped.
_MAPPING: Literal["r"] | None = None if sys.platform == "win32" else "r"


class Embedded:
    """The vectors that the cache holds for one embedder. They stay on disk until asked for."""

    def __init__(self, db: Connection, store: Store, name: str) -> None:
        self.name = name
        self._parts = sound_parts(store, name)
        self._mapped: dict[int, NDArray[np.float32]] = {}
        self.positions: dict[str, int] = {}
        if self._parts:
            found = db.execute(
                f"SELECT code_hash, file_index::BIGINT * {PART_ROWS} + file_row_number AS position "
                f"FROM {parquet_scan(part.table for part in self._parts)}"
            ).fetchnumpy()
            self.positions = dict(zip(found["code_hash"], found["position"].tolist(), strict=True))

    def matrix(self, code_hashes: Sequence[str]) -> NDArray[np.float32]:
        """Return a row for each code hash, all of which must be in `positions`."""
        parts, rows = np.divmod([self.positions[code_hash] for code_hash in code_hashes], PART_ROWS)
        if len(distinct := set(parts.tolist())) == 1:
            return self._part(distinct.pop())[rows]
        matrix = np.empty((len(rows), self._part(0).shape[1] if self._parts else 0), np.float32)
        for part in distinct:
            matrix[parts == part] = self._part(part)[rows[parts == part]]
        return matrix

    def _part(self, number: int) -> NDArray[np.float32]:
        """Map one part into memory, in place of the one that has gone unused for longest."""
        part = self._mapped.pop(number, None)
        if part is None:
            part = np.asarray(np.load(self._parts[number].matrix, mmap_mode=_MAPPING))
        if len(self._mapped) >= _PARTS_MAPPED:
            del self._mapped[next(iter(self._mapped))]
        self._mapped[number] = part
        return part


class Vectors:
    """The embeddings of the steps on a connection, which are computed at their first use."""

    def __init__(self, db: Connection, store: Store, embedders: str | None) -> None:
        self._db = db
        self._store = store
        self._names = embedder_names(embedders)
        self._embedded: Embedded | None = None
        self._lock = threading.RLock()
        self.computed = 0

    def matrix(self, code_hashes: Sequence[str]) -> NDArray[np.float32]:
        """Return a row for each code hash. It is quickest a run at a time, in order of run id."""
        with self._lock:
            return self.ready().matrix(code_hashes)

    def of(self, code_hashes: "pa.Array") -> "pa.Array":
        """Return the vectors as Arrow lists, with null for code that the store does not hold."""
        import pyarrow as pa

        positions, wanted = self.ready().positions, code_hashes.to_pylist()
        held = np.array([each in positions for each in wanted], bool)
        matrix = self.matrix([each for each in wanted if each in positions])
        offsets = np.r_[0, held.cumsum() * matrix.shape[1]].astype(np.int32)
        return pa.ListArray.from_arrays(offsets, matrix.ravel(), mask=pa.array(~held))

    def ready(self) -> Embedded:
        """Return the vectors, after computing the missing ones at the first call."""
        with self._lock:
            if self._embedded is None:
                self._embedded = self._with_first_that_loads()
            return self._embedded

    def _with_first_that_loads(self) -> Embedded:
        """Use the first embedder that has every vector cached, or that can be loaded."""
        failures = []
        for name in self._names:
            if missing_code(self._db, self._store, name):
                try:
                    self.computed = embed_missing(self._db, self._store, name)
                except CannotLoad as failure:
                    failures.append(f"{name} ({failure})")
                    continue
                lay_embeddings(self._db, self._store)
            embedded = Embedded(self._db, self._store, name)
            if embedded.positions:
                passed_over = f"; could not load {', '.join(failures)}" if failures else ""
                note(f"Embedder: {name}{passed_over}")
            return embedded
        raise FmlbenchError(
            f"Could not load the embedder {', nor '.join(failures)}. Name another model or a "
            "folder with --embedder, for example --embedder FacebookAI/roberta-base. Figures "
            "from different embedders are not comparable."
        )
