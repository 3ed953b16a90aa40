"""Long texts in a journal, which are packed against earlier ones."""

import json
import random
from contextlib import closing

import pytest

from fmlbench.events import CommandRan, ModelCalled
from fmlbench.store.journal import Journal
from fmlbench.store.journal_file import JournalFile
from fmlbench.store.layout import Store
from fmlbench.store.reading import journal_rows
from fmlbench.store.rows import event_of

from support import column

NOISE = random.Random(0).randbytes(40_000).hex()


def calls(first, last):
    return [
        ModelCalled(step=n, request=[f"{NOISE[n:]} é {n}"], response=f"reply {n}")
        for n in range(first, last)
    ]


def written(events, resume=None):
    with closing(Journal(Store.open(), resume)) as journal:
        journal.append(*events)
    return journal.store.journal(journal.run_id)


def test_prompts_that_repeat_take_little_room_and_come_back_in_any_order(cli):
    file = written(calls(0, 100))
    written(calls(100, 150), resume=file.stem)
    assert file.stat().st_size < 150 * len(NOISE) / 30
    assert [event_of(row) for row in journal_rows(file)] == calls(0, 150)
    assert [json.loads(line)["step"] for line in file.open()] == list(range(150))
    for step in (149, 3, 64):
        [request] = column("SELECT request FROM llm_calls WHERE step = ?", step)
        assert json.loads(request) == calls(step, step + 1)[0].request
    assert column("SELECT count(DISTINCT request) FROM llm_calls") == [150]

    assert cli("import", "fmlbench", file.parents[1], "--store", "copy").status == 0
    assert cli("verify", "--store", "copy").out == cli("verify").out


def test_a_journal_of_long_plain_lines_is_continued(cli):
    file = written(calls(0, 2))
    digest = cli("verify").out
    file.write_text("".join(json.dumps(row) + "\n" for row in journal_rows(file)))
    assert cli("verify").out == digest
    written(calls(2, 4), resume=file.stem)
    assert [event_of(row) for row in journal_rows(file)] == calls(0, 4)


def test_a_write_that_failed_is_no_dictionary_for_the_next(monkeypatch):
    def full(*_):
        raise OSError("No space left on device")

    with closing(Journal(Store.open())) as journal:
        journal.append(*calls(0, 2))
        with monkeypatch.context() as disk, pytest.raises(OSError, match="No space"):
            disk.setattr(JournalFile, "commit", full)
            journal.append(*calls(2, 4))
        journal.append(*calls(4, 6))
        assert [event_of(row) for row in journal.rows()] == calls(0, 2) + calls(4, 6)


def test_a_damaged_packed_text_is_named(cli):
    file = written([CommandRan(stage="s", command="c", stdout=NOISE)])
    data = file.read_bytes()
    file.write_bytes(data[:5000] + b"AAAA" + data[5004:])
    ran = cli("sql", "SELECT stdout FROM log", "--format", "json")
    assert (ran.json, f"{file} is damaged" in ran.err) == ([{"stdout": None}], True)
    assert cli("verify").status == 1
