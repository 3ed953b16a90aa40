"""The vectors of single pieces of text, kept so that none is embedded twice in one store."""

import hashlib
import sqlite3
import zlib
from collections.abc import Mapping
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fmlbench.errors import FmlbenchError
from fmlbench.store.layout import Store
from fmlbench.store.vector_parts import embedder_folder

Vector = NDArray[np.float32]
Piece = tuple[int, ...]


class PieceCache:
    """For the one process that holds the lock on embedding."""

    def __init__(self, store: Store, embedder: str) -> None:
        self._file = embedder_folder(store, embedder) / "pieces.sqlite"
        self._db = sqlite3.connect(self._file)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._db.close()

    def get(self, piece: Piece) -> Vector | None:
        key = _key(piece)
        try:
            found = self._db.execute(
                "SELECT vector, crc FROM pieces WHERE key = ?", [key]
            ).fetchone()
        except sqlite3.DatabaseError:  # new, or damaged
            self._start_again()
            return None
        if found and isinstance(found[0], bytes) and zlib.crc32(key + found[0]) == found[1]:
            return np.frombuffer(found[0], np.float32)
        return None

    def add(self, vectors: Mapping[Piece, Vector]) -> None:
        pairs = [(_key(piece), vector.tobytes()) for piece, vector in vectors.items()]
        try:
            with self._db:
                self._db.executemany(
                    "INSERT OR REPLACE INTO pieces VALUES (?, ?, ?)",
                    [(key, data, zlib.crc32(key + data)) for key, data in pairs],
                )
        except sqlite3.DatabaseError:
            self._start_again()

    def _start_again(self) -> None:
        self._db.close()
        self._file.unlink(missing_ok=True)
        try:
            self._db = sqlite3.connect(self._file)
            self._db.execute("CREATE TABLE pieces (key BLOB PRIMARY KEY, vector BLOB, crc INTEGER)")
        except sqlite3.DatabaseError as error:
            raise FmlbenchError(f"Cannot write {self._file}: {error}. Check the disk.") from None


def _key(piece: Piece) -> bytes:
    return hashlib.sha256(np.array(piece, "<i4").tobytes()).digest()
