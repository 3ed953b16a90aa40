"""An export's data dictionary."""

import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path

from fmlbench import __version__
from fmlbench.events import EVENT_TYPES, TRANSCRIPT_FIELDS
from fmlbench.store.layout import FORMAT
from fmlbench.store.sql import Connection


def data_dictionary(db: Connection, counts: Mapping[str, int], digest: str) -> str:
    return "\n".join([*_introduction(db, digest), *_views(db, counts), *_event_types()]) + "\n"


def _introduction(db: Connection, digest: str) -> Iterator[str]:
    yield "# Data dictionary\n"
    yield f"Runs of ML research agents, written by fmlbench {__version__} in format {FORMAT}."
    yield "Any Parquet reader opens the files. NULL is a value that is undefined or unrecorded.\n"
    yield f"Digest: `{digest}`\n"
    yield "`sha256sum -c SHA256SUMS` checks the files. `fmlbench verify . --digest DIGEST` checks"
    yield "each event of `events.parquet`, and that no run was added or removed."
    [(redacted,)] = db.execute("SELECT count(*) FROM log WHERE redacted").fetchall()
    if redacted:
        yield f"\n{redacted:,} events come without their transcript fields, and so do the columns"
        yield f"made from them: {_listed(TRANSCRIPT_FIELDS)}."


def _views(db: Connection, counts: Mapping[str, int]) -> Iterator[str]:
    meanings = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    for view, rows in counts.items():
        own = meanings["common"] | meanings[view]
        yield f"\n## {view}.parquet\n\n{own['about']} Rows: {rows:,}.\n"
        yield "| Column | Type | Meaning |\n|---|---|---|"
        for column, kind, *_ in db.execute(f"DESCRIBE FROM {view}").fetchall():
            yield f"| `{column}` | {kind} | {own.get(column, '')} |"


def _event_types() -> Iterator[str]:
    yield "\n## Event types\n\n| Type | Fields of `payload` |\n|---|---|"
    for name, kind in EVENT_TYPES.items():
        yield f"| `{name}` | {_listed(kind.model_fields.keys() - {'step'})} |"


def _listed(names: frozenset[str] | set[str]) -> str:
    return ", ".join(f"`{name}`" for name in sorted(names))
