"""Keeps the secret from which draws are made. It is never logged or exported."""

import fcntl
import os
import secrets
from pathlib import Path

from fmlbench.errors import InputError
from fmlbench.store.layout import Store

_FEWEST_CHARACTERS = 32


def new_secret() -> str:
    return secrets.token_hex(_FEWEST_CHARACTERS // 2)


def read_secret(file: Path) -> str | None:
    """Return the secret in a file, or None if the file is absent or empty."""
    try:
        text = file.read_text(encoding="utf-8", errors="replace").strip()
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
    with file.open("a+", encoding="utf-8") as opened:
        fcntl.flock(opened, fcntl.LOCK_EX)
        opened.seek(0)
        if kept := opened.read().strip():
            return kept
        opened.write(f"{offered}\n")
        opened.flush()
        os.fsync(opened.fileno())
    return offered


def store_secret(store: Store, offered: str | None = None) -> str:
    """Return a store's secret. A store that has none takes the one offered, or a new one."""
    if kept := read_secret(store.secret_file):
        return kept
    store.migrate()
    return keep_secret(store.secret_file, offered or new_secret())
