"""Keeps the vector of each chunk of tokens in SQLite, so that a store embeds no chunk twice."""

import hashlib
import zlib
from collections.abc import Iterable, Mapping
from typing import Self

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import URL
from sqlalchemy.exc import DatabaseError
from sqlalchemy.orm import registry
from sqlmodel import Field, Session, SQLModel, col, create_engine, insert, select

from fmlbench.errors import FmlbenchError
from fmlbench.store.layout import Store
from fmlbench.store.vector_parts import embedder_folder

Vector = NDArray[np.float32]
Chunk = tuple[int, ...]  # the ids of consecutive tokens

_KEYS_AT_ONCE = 500  # SQLite limits the parameters of one statement


class _CacheRow(SQLModel, registry=registry()):
    """Gives the cache a registry of its own, so that its file gets no other program's tables."""


class ChunkRow(_CacheRow, table=True):
    """One chunk's vector, with a checksum, since SQLite does not notice a damaged value."""

    __tablename__ = "pieces"  # as in the caches that users already have, like the file's name

    key: bytes = Field(primary_key=True)
    vector: bytes
    crc: int


class ChunkCache:
    """The cached chunks of one embedder. Only the process with the lock on embedding may open it.

    A file that cannot be read is replaced by an empty one.
    """

    def __init__(self, store: Store, embedder: str) -> None:
        self._file = embedder_folder(store, embedder) / "pieces.sqlite"
        self._engine = create_engine(URL.create("sqlite", database=str(self._file)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._engine.dispose()

    def find(self, chunks: Iterable[Chunk]) -> dict[Chunk, Vector]:
        """Return the vectors of those of the chunks that the cache holds undamaged."""
        wanted = {_key(chunk): chunk for chunk in chunks}
        try:
            rows = self._rows(list(wanted))
        except DatabaseError:  # the file is new, or damaged
            self._start_again()
            return {}
        return {
            wanted[row.key]: np.frombuffer(row.vector, np.float32)
            for row in rows
            if row.key in wanted and _is_intact(row)
        }

    def add(self, vectors: Mapping[Chunk, Vector]) -> None:
        """Save these vectors at once, in place of any damaged ones."""
        rows = []
        for chunk, vector in vectors.items():
            key, data = _key(chunk), vector.tobytes()
            rows.append({"key": key, "vector": data, "crc": zlib.crc32(key + data)})
        try:
            with self._engine.begin() as transaction:
                transaction.execute(insert(ChunkRow).prefix_with("OR REPLACE"), rows)
        except DatabaseError:
            self._start_again()

    def _rows(self, keys: list[bytes]) -> list[ChunkRow]:
        rows: list[ChunkRow] = []
        with Session(self._engine) as session:
            for start in range(0, len(keys), _KEYS_AT_ONCE):
                some = keys[start : start + _KEYS_AT_ONCE]
                rows += session.exec(select(ChunkRow).where(col(ChunkRow.key).in_(some)))
        return rows

    def _start_again(self) -> None:
        """Replace the file with an empty cache."""
        self._engine.dispose()
        self._file.unlink(missing_ok=True)
        try:
            ChunkRow.metadata.create_all(self._engine)
        except DatabaseError as error:
            message = f"Cannot write {self._file}: {error.orig}. Check the disk."
            raise FmlbenchError(message) from None


def _key(chunk: Chunk) -> bytes:
    return hashlib.sha256(np.array(chunk, "<i4").tobytes()).digest()


def _is_intact(row: ChunkRow) -> bool:
    """Tell whether the row matches its checksum. Damage can also change a value's type."""
    return isinstance(row.vector, bytes) and zlib.crc32(row.key + row.vector) == row.crc
