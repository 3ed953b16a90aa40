"""Keeps the cache of embeddings, in parts of a few thousand vectors.

A part is a Parquet file, for SQL, and a NumPy copy of its vectors that can be mapped into memory.
It only grows at its end, so a row number once read stays good while another process adds to it.
"""

import contextlib
import os
import secrets
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from fmlbench.digests import digest
from fmlbench.store.caches import read_memo, stamp, writable_cache, write_memo
from fmlbench.store.layout import Store, atomic_write
from fmlbench.terminal import warn

if TYPE_CHECKING:
    import numpy as np
    import pyarrow as pa
    from numpy.typing import NDArray

PART_ROWS = 4096


class Part(NamedTuple):
    """The two files of one part. Its memo has their stamps from when they were last checked."""

    table: Path
    matrix: Path

    @property
    def memo(self) -> Path:
        return self.matrix.with_suffix(".json")

    def stamps(self) -> list[object]:
        return [stamp(self.table), stamp(self.matrix)]

    def is_untouched(self) -> bool:
        return bool(read_memo(self.memo) == self.stamps())


def embedder_folder(store: Store, embedder: str) -> Path:
    return writable_cache(store) / "embeddings" / digest(embedder)[:16]


def sound_parts(store: Store, embedder: str | None = None) -> list[Part]:
    """Return the undamaged parts of this embedder, or of all for None.

    A part that was touched is read through again, and deleted if it is damaged.
    """
    own = writable_cache(store)
    pattern = f"embeddings/{digest(embedder)[:16] if embedder else '*'}/[!.]*.parquet"
    parts = [
        Part(table, own / table.relative_to(root).with_suffix(".npy"))
        for root in {store.cache, own}
        for table in root.glob(pattern)
    ]
    return sorted(p for p in parts if _is_readable(p) and (p.is_untouched() or _renew(p)))


def _is_readable(part: Part) -> bool:
    """Tell whether we may read a part. A colleague's that we may not is named, and left alone."""
    for file in (*part, part.memo):
        if file.exists() and not os.access(file, os.R_OK):
            warn(f"{file} cannot be read, so its embeddings are left out. Check its rights.")
            return False
    return True


def _renew(part: Part) -> bool:
    """Check a touched part and make its NumPy copy again. Return whether it can be used."""
    import pyarrow as pa

    with contextlib.suppress(OSError), _locked(part.matrix.parent):
        try:
            table = _read(part)
        except (OSError, ValueError, pa.ArrowException):
            for file in (part.memo, part.matrix, part.table):
                file.unlink(missing_ok=True)
            return False
        if not part.is_untouched():  # or a writer was midway, and has now finished
            _write_matrix(part, table)
            write_memo(part.memo, part.stamps())
        return True
    return False


def add_vectors(
    store: Store, embedder: str, code_hashes: Sequence[str], vectors: "NDArray[np.float32]"
) -> None:
    """Append vectors to the embedder's last part, and start new parts as that one fills."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    folder = embedder_folder(store, embedder)
    lists = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
    table = pa.table([code_hashes, [embedder] * len(vectors), lists], _schema().names).cast(
        _schema()
    )
    with _locked(folder):
        # The number keeps the newest part last; the rest, a lost part's name from being reused.
        parts = [Part(path, path.with_suffix(".npy")) for path in folder.glob("[!.]*.parquet")]
        last = max(parts, default=None)
        usable = last and _is_readable(last) and last.is_untouched()
        if last and usable and pq.read_metadata(last.table).num_rows < PART_ROWS:
            table = pa.concat_tables([_read(last), table])
        else:
            last = None
        for start in range(0, len(table), PART_ROWS):
            name = f"{len(parts):06d}-{secrets.token_hex(4)}"
            part = last or Part(folder / f"{name}.parquet", folder / f"{name}.npy")
            _write(part, table.slice(start, PART_ROWS))
            parts.append(part)
            last = None


def _schema() -> "pa.Schema":
    import pyarrow as pa

    return pa.schema(
        {"code_hash": pa.string(), "embedder": pa.string(), "vector": pa.list_(pa.float32())}
    )


def _read(part: Part) -> "pa.Table":
    import pyarrow.parquet as pq

    with pq.ParquetFile(part.table, page_checksum_verification=True) as file:
        return file.read().cast(_schema())


def _write(part: Part, table: "pa.Table") -> None:
    """Replace a part's two files, and then its memo."""
    import pyarrow.parquet as pq

    _write_matrix(part, table)  # first, so that it holds every row that a reader may have seen
    with atomic_write(part.table) as draft:
        pq.write_table(
            table,
            draft,
            compression="none",
            use_dictionary=["embedder"],
            write_statistics=False,
            write_page_checksum=True,
        )
    write_memo(part.memo, part.stamps())


def _write_matrix(part: Part, table: "pa.Table") -> None:
    import numpy as np

    matrix = table["vector"].combine_chunks().flatten().to_numpy().reshape(len(table), -1)
    with atomic_write(part.matrix) as draft, draft.open("wb") as file:
        np.save(file, matrix)


def _locked(folder: Path) -> AbstractContextManager[object]:
    from filelock import FileLock

    folder.mkdir(parents=True, exist_ok=True)
    return FileLock(folder / ".parts.lock")
