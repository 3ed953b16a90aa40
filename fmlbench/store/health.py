"""Which sealed files can be read, so that a damaged one does not take every query down."""

import contextlib
import json
from collections.abc import Mapping
from pathlib import Path

from fmlbench.store.layout import Store, written_aside
from fmlbench.terminal import warn


def readable_files(store: Store, sealed: Mapping[str, Path]) -> dict[str, Path]:
    """Each file is read through once, and again only when it has been touched."""
    memo = store.cache / "readable.json"
    known: dict[str, list[int]] = {}
    with contextlib.suppress(OSError, TypeError, ValueError):
        known = dict(json.loads(memo.read_bytes()))
    found = {}
    for run_id, path in sealed.items():
        try:
            status = path.stat()
            stamp = [status.st_size, status.st_ctime_ns]
            if known.get(run_id) != stamp:
                from fmlbench.store.parquet import check_readable

                check_readable(path, run_id)
            found[run_id] = stamp
        except (OSError, ValueError) as damage:
            cause = str(damage).strip().partition("\n")[0]
            warn(f"{path} is damaged, and its run is left out. Restore it from a backup. ({cause})")
    if any(known.get(run_id) != stamp for run_id, stamp in found.items()):
        with contextlib.suppress(OSError):  # a store that is read-only answers too
            store.cache.mkdir(exist_ok=True)
            with written_aside(memo) as draft:
                draft.write_text(json.dumps(known | found))
    return {run_id: sealed[run_id] for run_id in found}
