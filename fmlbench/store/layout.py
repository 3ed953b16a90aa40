"""A store's folders and its format number."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from fmlbench.errors import InputError
from fmlbench.places import PACKAGE, SECRET_FILE, STORE_MARKER, StrPath, store_folder

MIGRATIONS = sorted((PACKAGE / "migrations").glob("[0-9][0-9][0-9][0-9]_*.sql"))
FORMAT = int(MIGRATIONS[-1].name[:4])


@dataclass(frozen=True)
class Store:
    """A folder of logs."""

    folder: Path

    @classmethod
    def open(cls, folder: StrPath | None = None) -> "Store":
        """Check a store's format, and write nothing. A folder that does not exist is empty."""
        store = cls(store_folder(folder))
        if store.folder.exists() and not store.folder.is_dir():
            raise InputError(f"{store.folder} is a file, but a store is a folder. Check --store.")
        if (found := store.format()) is not None and found > FORMAT:
            raise InputError(
                f"The store {store.folder} has format {found}, and this fmlbench reads up to "
                f"format {FORMAT}. Upgrade fmlbench."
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
        self.runs.mkdir(parents=True, exist_ok=True)
        if self.format() != FORMAT:
            with atomic_write(self.folder / STORE_MARKER) as draft:
                draft.write_text(f"{FORMAT}\n")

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
        names = sorted(os.listdir(self.runs)) if self.runs.is_dir() else []
        return {
            name.removesuffix(suffix): self.runs / name
            for name in names
            if name.endswith(suffix) and not name.startswith(".")
        }


def new_run_id() -> str:
    # Random, so that a short prefix is unique; a letter first, so that nothing reads a number.
    letters = "bcdfghjkmnpqrstvwxz"
    return secrets.choice(letters) + "".join(secrets.choice(letters + "23456789") for _ in range(9))


@contextmanager
def atomic_write(target: Path) -> Iterator[Path]:
    """Yield a draft path whose content then replaces `target`, whole and durably."""
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.draft")
    try:
        yield draft
        sync(draft)
        draft.replace(target)
        sync(target.parent)
    finally:
        draft.unlink(missing_ok=True)


def sync(path: Path) -> None:
    """Wait until a file, or a folder's list of names, is on disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
