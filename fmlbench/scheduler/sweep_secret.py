"""Chooses the secret of a sweep's draws, so that shards with stores of their own have one."""

import os
from pathlib import Path

from fmlbench.errors import InputError
from fmlbench.places import SECRET_FILE
from fmlbench.scheduler.shards import Shard
from fmlbench.scheduler.sweep_file import STUDIES, SweepFile
from fmlbench.store.layout import Store
from fmlbench.store.secret import keep_secret, new_secret, read_secret, store_secret
from fmlbench.terminal import note, warn

_NONE_YET = "a dry run makes no secret"


def sweep_secret(store: Store, file: SweepFile, shard: Shard, *, dry_run: bool) -> str:
    """Return the secret that the sweep's shards share, or if it never had shards, the store's."""
    place = _shared_file(file)
    shared, own = read_secret(place), read_secret(store.secret_file)
    if not shared and shard.count > 1 and not dry_run:
        try:
            shared = keep_secret(place, own or new_secret())
        except OSError as error:
            raise InputError(
                f"The shards share the secret of their draws through {place}, which cannot be "
                f"written: {error.strerror}. Copy the sweep file to a folder that they can write."
            ) from None
    if not shared:
        return own or (_NONE_YET if dry_run else store_secret(store))
    note(f"The secret of this sweep's draws is in {place}.")
    if not dry_run:
        own = store_secret(store, shared)
    if own not in (None, shared):
        warn(f"the store has another secret, so its other runs meet other draws than {place.name}.")
    return shared


def _shared_file(file: SweepFile) -> Path:
    """Return a path beside the sweep file, or in the working folder if that is not the user's."""
    beside = file.place(f"{file.path.stem}.{SECRET_FILE}")
    is_writable = beside.parent != STUDIES.resolve() and os.access(beside.parent, os.W_OK)
    return beside if is_writable or beside.exists() else Path.cwd() / beside.name
