"""Reads an export as a store. Its logs are unpacked, once, into the user's cache."""

import shutil
from contextlib import closing
from functools import cached_property
from pathlib import Path

from fmlbench.cache_users import Use
from fmlbench.digests import digest
from fmlbench.errors import FmlbenchError, InputError
from fmlbench.places import cache_folder
from fmlbench.store.caches import read_memo, stamp, write_memo
from fmlbench.store.layout import (
    CHECKSUMS,
    DICTIONARY,
    EXPORTED_LOG,
    FORMAT,
    Store,
    require_utf8,
)
from fmlbench.terminal import progress, warn

_EMBEDDINGS = "embeddings.parquet"
_LEFT_OUT = "left-out.json"  # written last, so it also shows that the copy is whole
READERS = ".readers"  # beside a copy: the place whose users are reading it

_uses: dict[Path, Use] = {}  # until the process ends, since a connection may outlive its store


class ExportedStore(Store):
    """An export's folder, which is never written to."""

    def migrate(self) -> None:
        self.require_writable()

    def require_writable(self) -> None:
        raise InputError(
            f"{self.folder} is an export, which can only be read. To add to its runs, import it "
            f"into a store: fmlbench import fmlbench {self.folder} --store NEW_STORE"
        )

    @property
    def runs(self) -> Path:
        return self._copy.runs

    @property
    def cache(self) -> Path:
        return self._copy.cache

    def owns(self, path: Path) -> bool:
        place = path.resolve()
        is_a_table = place.suffix == ".parquet" and place.exists()
        exported = is_a_table or place.name in (DICTIONARY, CHECKSUMS)
        return place == self.folder or (exported and place.parent == self.folder)

    @property
    def _copy(self) -> Store:
        """The store that holds the export's logs. It is made anew if the export changes."""
        # A copy that has been deleted would read as an empty store.
        is_outdated = (self.folder / EXPORTED_LOG).exists() and self._unpacked != self._place()
        if is_outdated or not (self._unpacked.folder / _LEFT_OUT).exists():
            vars(self).pop("_unpacked", None)
        return self._unpacked

    def _place(self) -> Store:
        stamps = [stamp(self.folder / name) for name in (EXPORTED_LOG, _EMBEDDINGS)]
        copies = require_utf8(cache_folder()) / "stores" / digest(str(self.folder))[:16]
        return Store(copies / digest([FORMAT, stamps])[:16])

    @cached_property
    def _unpacked(self) -> Store:
        copy = self._place()
        copies = copy.folder.parent
        _uses[copies] = Use(copies / READERS)
        if not _is_whole(copy):
            from filelock import FileLock

            copies.mkdir(parents=True, exist_ok=True)
            with FileLock(copies / ".lock"):
                if not _is_whole(copy):
                    for outdated in copies.glob("[!.]*"):
                        shutil.rmtree(outdated, ignore_errors=True)
                    with progress(f"Unpacking the export {self.folder}"):
                        _unpack(self.folder, copy)
        for problem in read_memo(copy.folder / _LEFT_OUT)["problems"]:
            warn(f"{self.folder}: {problem}. That is left out.")
        return copy


def _is_whole(copy: Store) -> bool:
    memo = read_memo(copy.folder / _LEFT_OUT)
    return memo is not None and memo["logs"] == _names(copy)


def _names(copy: Store) -> list[str]:
    return sorted(copy.files(".jsonl") | copy.files(".parquet"))


def _unpack(export: Path, copy: Store) -> None:
    """Check each log of an export and write it to `copy`, and then the export's embeddings."""
    from fmlbench.store.journal_file import JournalFile
    from fmlbench.store.logs import logs_in
    from fmlbench.store.merge import checked_rows, write_log

    copy.runs.mkdir(parents=True, exist_ok=True)
    problems = []
    for log in logs_in(export):
        try:
            rows = checked_rows(log.rows, log.run_id)
        except InputError:
            raise
        except FmlbenchError as problem:
            problems.append(str(problem))
            continue
        with closing(JournalFile(copy.journal(log.run_id), exists=False)) as journal:
            write_log(copy, rows, journal)
    problems += _copy_embeddings(export / _EMBEDDINGS, copy)
    write_memo(copy.folder / _LEFT_OUT, {"logs": _names(copy), "problems": problems})


def _copy_embeddings(file: Path, copy: Store) -> list[str]:
    """Put an export's vectors in the cache, so that no model is needed. Return any problem."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.parquet as pq

    from fmlbench.store.vector_parts import PART_ROWS, add_vectors

    if not file.exists():
        return []
    try:
        with pq.ParquetFile(file) as vectors:
            for batch in vectors.iter_batches(PART_ROWS):
                for embedder in batch["embedder"].unique().to_pylist():
                    part = batch.filter(pc.equal(batch["embedder"], embedder))
                    matrix = np.stack(part["vector"].to_numpy(zero_copy_only=False))
                    add_vectors(copy, embedder, part["code_hash"].to_pylist(), matrix)
    except (KeyError, OSError, ValueError, pa.ArrowException) as error:
        return [f"{_EMBEDDINGS} cannot be read ({error})"]
    return []
