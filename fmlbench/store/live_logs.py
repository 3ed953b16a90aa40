"""Loads journals into a connection. Their long texts stay packed until a query selects them."""

import json
from collections import defaultdict
from collections.abc import Iterable

from duckdb.func import FunctionNullHandling

from fmlbench.store.layout import Store
from fmlbench.store.packing import PACKED_FIELDS, PackedTexts, split_line
from fmlbench.store.reading import DamagedLog, parsed_lines, warn_of_unreadable
from fmlbench.store.sql import Connection
from fmlbench.store.writers import has_writer
from fmlbench.terminal import warn

_Texts = dict[tuple[str, str], PackedTexts]  # by run and field

_CHARACTERS_AT_ONCE = 2**18
_INSERT = """
INSERT INTO journal_log FROM (
    SELECT unnest(from_json(line, ?)) FROM unnest(string_split(?, chr(10))) AS journal(line)
) WHERE run_id = ?
"""


def load_journals(db: Connection, store: Store, run_ids: Iterable[str]) -> str:
    """Insert these journals into `journal_log`, and return the query for their whole rows."""
    texts: _Texts = defaultdict(PackedTexts)
    for run_id in run_ids:
        _load(db, store, run_id, texts)
    if not (fields := sorted({field for _, field in texts} & PACKED_FIELDS)):
        return "FROM main.journal_log"

    def unpacked(run_id: str, seq: int, field: str) -> str | None:
        try:
            return texts[run_id, field].text(seq) if (run_id, field) in texts else None
        except ValueError:
            warn(f"{store.journal(run_id)} is damaged, so some of its long texts are left out.")
            return None

    types = ["VARCHAR", "BIGINT", "VARCHAR"]
    db.create_function(
        "unpacked", unpacked, [*types], "VARCHAR", null_handling=FunctionNullHandling.SPECIAL
    )
    whole = (f"coalesce({name}, unpacked(run_id, seq, '{name}')) AS {name}" for name in fields)
    return f"SELECT * REPLACE ({', '.join(whole)}) FROM main.journal_log"


def _load(db: Connection, store: Store, run_id: str, texts: _Texts) -> None:
    """Insert a journal's events as far as they can be read, and add its packed texts to `texts`."""
    journal, lines, size = store.journal(run_id), [], 0
    try:
        if has_writer(journal):
            db.execute("INSERT INTO live_runs VALUES (?)", [run_id])
        for row, packed in parsed_lines(journal, split_line):
            for field in packed:
                texts[run_id, field].add(row.get("seq", -1), packed[field])
            lines.append(json.dumps(row))
            if (size := size + len(lines[-1])) > _CHARACTERS_AT_ONCE:
                _insert(db, run_id, lines)
                lines, size = [], 0
    except FileNotFoundError:
        return  # sealed just now
    except OSError as error:
        warn_of_unreadable(journal, error)
    except DamagedLog as damage:
        warn(f"{damage}; only the events before it are shown.")
    if lines:
        _insert(db, run_id, lines)


def _insert(db: Connection, run_id: str, lines: list[str]) -> None:
    columns = {name: kind for name, kind, *_ in db.execute("DESCRIBE journal_log").fetchall()}
    db.execute(_INSERT, [json.dumps(columns), "\n".join(lines), run_id])
