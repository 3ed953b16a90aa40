"""A store's folders and its format number."""

import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from fmlbench.errors import InputError
from fmlbench.locks import require_locks
from fmlbench.places import PACKAGE, SECRET_FILE, STORE_MARKER, StrPath, store_folder
from fmlbench.store.writers import HAS_LOCKS
from fmlbench.terminal import warn

MIGRATIONS = sorted((PACKAGE / "migrations").glob("[0-9][0-9][0-9][0-9]_*.sql"))
FORMAT = int(MIGRATIONS[-1].name[:4])
EXPORTED_LOG, DICTIONARY, CHECKSUMS = "events.parquet", "data_dictionary.md", "SHA256SUMS"
TRAJECTORY = ".atif.json"  # the end of the name of each file of an export in that format
_DRAFT_NAME = 55  # characters of its target's name, so that even in UTF-8 it fits in 255 bytes

unfinished: set[Path] = set()


@dataclass(frozen=True)
class Store:
    """A folder of logs."""

    folder: Path

    @classmethod
    def open(cls, folder: StrPath | None = None) -> "Store":
        """Open a store or an export, and write nothing. A folder that does not exist is empty."""
        store = cls(require_utf8(store_folder(folder)))
        if store.folder.exists() and not store.folder.is_dir():
            raise InputError(f"{store.folder} is a file, but a store is a folder. Check --store.")
        if (found := store.format()) is not None and found > FORMAT:
            raise InputError(
                f"The store {store.folder} has format {found}, and this fmlbench reads up to "
                f"format {FORMAT}. Upgrade fmlbench."
            )
        if found is None and (store.folder / EXPORTED_LOG).exists():
            from fmlbench.store.exported import ExportedStore

            return ExportedStore(store.folder)
        if found is None and any(store.folder.glob(f"*{TRAJECTORY}")):
            raise InputError(
                f"{store.folder} holds trajectories, which cannot be read as a store. Export the "
                "runs without --format atif."
            )
        return store

    def format(self) -> int | None:
        marker = self.folder / STORE_MARKER
        try:
            return int(marker.read_bytes())
        except FileNotFoundError:
            return None
        except ValueError:
            raise InputError(
                f"{marker} should hold the store's format number, such as {FORMAT}. "
                "Restore it from a backup."
            ) from None

    def migrate(self) -> None:
        """Make the store ready for this version to write to. No event is rewritten."""
        if HAS_LOCKS:
            require_locks(self.folder, "FMLBENCH_STORE")
        make_folder(self.runs)
        if self.format() != FORMAT:
            with atomic_write(self.folder / STORE_MARKER) as draft:
                draft.write_bytes(b"%d\n" % FORMAT)

    def require_writable(self) -> None:
        """Raise `InputError` if this is an export, which can only be read."""

    @property
    def runs(self) -> Path:
        return self.folder / "runs"

    @property
    def cache(self) -> Path:
        return self.folder / "cache"

    @property
    def secret_file(self) -> Path:
        return self.folder / SECRET_FILE

    def owns(self, path: Path) -> bool:
        """Tell whether writing to `path` could harm the store."""
        place = path.resolve()
        return place in (self.folder / STORE_MARKER, self.secret_file) or any(
            place.is_relative_to(folder.resolve()) for folder in (self.runs, self.cache)
        )

    def journal(self, run_id: str) -> Path:
        return self.runs / f"{run_id}.jsonl"

    def sealed(self, run_id: str) -> Path:
        return self.runs / f"{run_id}.parquet"

    def files(self, suffix: str) -> dict[str, Path]:
        """List the journals or the sealed files, by run id."""
        runs = self.runs
        names = sorted(os.listdir(runs)) if runs.is_dir() else []
        return {
            name.removesuffix(suffix): runs / name
            for name in names
            if name.endswith(suffix) and not name.startswith(".") and self._is_an_id(name)
        }

    def _is_an_id(self, name: str) -> bool:
        if not name.isprintable():  # as in a name that is not UTF-8
            warn(f"{self.runs / name} is not named after a run, and is left out.")
        return name.isprintable()


def new_run_id() -> str:
    # Random, so that a short prefix is unique; a letter first, so that nothing reads a number.
    letters = "bcdfghjkmnpqrstvwxz"
    return secrets.choice(letters) + "".join(secrets.choice(letters + "23456789") for _ in range(9))


@contextmanager
def atomic_write(target: Path) -> Iterator[Path]:
    """Yield a draft path whose content then replaces `target`, whole and durably."""
    draft = draft_of(target)
    unfinished.add(draft)
    try:
        yield draft
        sync(draft)
        draft.replace(target)
        sync(target.parent)
    finally:
        draft.unlink(missing_ok=True)
        unfinished.discard(draft)


def delete_unfinished() -> None:
    """Delete this process's drafts and spill folders, just before it ends without unwinding."""
    for path in list(unfinished):
        shutil.rmtree(path, ignore_errors=True)
        with suppress(OSError):
            path.unlink()


@contextmanager
def output_file(target: Path) -> Iterator[Path]:
    """Yield where to write a file that the user named, so that a failure leaves the old one."""
    real = target.resolve()
    replaceable = real.is_file() and os.access(real, os.W_OK) and os.access(real.parent, os.W_OK)
    is_a_stream = str(target).startswith(("/dev/fd/", "/dev/std", "/proc/"))
    try:
        if is_a_stream or (real.exists() and not replaceable):
            yield target
        else:
            with atomic_write(real) as draft:
                yield draft
                if replaceable:
                    shutil.copymode(real, draft)
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, str(target)) from None  # not the draft's name


def draft_of(target: Path) -> Path:
    """Return a new hidden name beside `target`."""
    return target.with_name(f".{target.name[:_DRAFT_NAME]}.{secrets.token_hex(4)}.draft")


def drafts_of(target: Path) -> list[Path]:
    """List the drafts that killed writers have left. The target's name may be a pattern."""
    return list(target.parent.glob(f".{target.name[:_DRAFT_NAME]}.????????.draft"))


def make_folder(folder: Path) -> None:
    """Make a folder and its parents, so that a power cut cannot take them with their files."""
    missing = [each for each in (folder, *folder.parents) if not each.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    for made in missing:
        sync(made.parent)


def sync(path: Path) -> None:
    """Wait until a file, or a folder's list of names, is on disk."""
    # Windows cannot open a folder, and flushes only a file that is open for writing.
    if path.is_dir() and (sys.platform == "win32" or not os.access(path, os.R_OK)):
        return
    descriptor = os.open(path, os.O_RDWR if sys.platform == "win32" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def require_utf8(path: Path) -> Path:
    """Return a path that DuckDB and Arrow are to open, or raise `InputError` if they cannot."""
    try:
        str(path.absolute()).encode()
    except UnicodeEncodeError:
        raise InputError(
            f"The path {path.absolute()} is not UTF-8, which DuckDB needs. Rename that part of it."
        ) from None
    return path
