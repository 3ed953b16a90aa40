"""Keeps the secret from which draws are made. It is never logged or exported."""

import secrets
import time
from pathlib import Path

from fmlbench.errors import InputError
from fmlbench.store.layout import Store, sync

_FEWEST_CHARACTERS = 32
_LOOKS_AT_AN_EMPTY_FILE = 20


def new_secret() -> str:
    return secrets.token_hex(_FEWEST_CHARACTERS // 2)


def read_secret(file: Path) -> str | None:
    """Return the secret in a file, or None if the file is absent or empty."""
    try:
        # Zeros are what a power cut leaves of a secret that nothing had used yet.
        text = file.read_text(encoding="utf-8", errors="replace").strip("\0").strip()
    except FileNotFoundError:
        return None
    if 0 < len(text) < _FEWEST_CHARACTERS:
        raise InputError(
            f"{file} should hold a secret of at least {_FEWEST_CHARACTERS} random characters. "
            "Restore it, or delete it to have a new one made."
        )
    return text or None


def keep_secret(file: Path, offered: str) -> str:
    """Return the secret in a file. If there is none yet, the first process's offer becomes it."""
    if kept := read_secret(file):
        return kept
    try:
        file.touch(exist_ok=False)  # which, unlike a lock, holds between the nodes of any cluster
    except FileExistsError:  # another process is about to write it, or died before it could
        for _ in range(_LOOKS_AT_AN_EMPTY_FILE):
            time.sleep(0.1)
            if kept := read_secret(file):
                return kept
    file.write_text(f"{offered}\n", encoding="utf-8")
    sync(file)
    sync(file.parent)
    return offered


def store_secret(store: Store, offered: str | None = None) -> str:
    """Return a store's secret. A store that has none takes the one offered, or a new one."""
    if kept := read_secret(store.secret_file):
        return kept
    store.migrate()
    return keep_secret(store.secret_file, offered or new_secret())
