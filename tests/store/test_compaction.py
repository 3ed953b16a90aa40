"""The compacted cache is quick, and never the truth."""

import os
import resource
import shutil
import subprocess
import sys
from contextlib import closing

import pytest
from studies import chained

import fmlbench
from fmlbench.events import RunEnded, RunStarted, SeedMeasured, StepEnded, StepLabelled, StepStarted
from fmlbench.store import compaction
from fmlbench.store.journal import Journal
from fmlbench.store.layout import Store
from fmlbench.store.merge import add_log
from fmlbench.store.parquet import write_rows
from fmlbench.store.views import open_views

from support import FMLBENCH

WRITER = """
from fmlbench.events import *
from fmlbench.store.journal import Journal
from fmlbench.store.layout import Store
from fmlbench.store.views import open_views

for _ in range(4):
    journal = Journal(Store.open())
    journal.append(RunStarted(task="t", agent="a", metric="m", goal="max"))
    for step in range(1, 4):
        journal.append(StepStarted(step=step), StepEnded(step=step, status="ok"))
    journal.append(RunEnded(status="finished"))
    journal.seal()
    journal.close()
    with open_views(Store.open(), [journal.run_id]) as db:
        assert db.sql("SELECT count(*) FROM steps").fetchall() == [(3,)]
"""


def events(steps=1, task="t"):
    taken = [(StepStarted(step=n + 1), StepEnded(step=n + 1, status="ok")) for n in range(steps)]
    start = RunStarted(task=task, agent="a", metric="m", goal="max")
    return [start, *(event for pair in taken for event in pair), RunEnded(status="finished")]


def add(*run_ids, **options):
    for run_id in run_ids:
        add_log(Store.open(), chained(run_id, events(**options)))


def answer(query="SELECT run_id FROM steps", only=None):
    with open_views(Store.open(), only) as db:
        return sorted(value for (value,) in db.sql(query).fetchall())


def segments(store):
    return set(store.glob("cache/log/*.duckdb"))


def flip_bytes(file):
    """As a bad disk would, with the size and the time of modification unchanged."""
    before, data = file.stat(), bytearray(file.read_bytes())
    data[20:-20:7] = bytes(byte ^ 1 for byte in data[20:-20:7])
    file.write_bytes(data)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_adding_a_run_leaves_the_large_segments_alone_and_the_small_ones_few(store, monkeypatch):
    monkeypatch.setattr(compaction, "SEGMENT_LOGS", 6)
    add(*"abcdef")
    assert answer() == list("abcdef")
    [full] = segments(store)
    for count, run_id in enumerate("ghij", start=7):
        add(run_id)
        assert len(answer()) == count
        assert full in segments(store)
    assert len(segments(store)) == 2


def test_a_replaced_or_deleted_log_is_noticed(store):
    add("a", "b", "c")
    assert answer() == ["a", "b", "c"]
    write_rows(store / "runs/a.parquet", chained("a", events(steps=2)))
    assert answer() == ["a", "a", "b", "c"]
    (store / "runs/b.parquet").unlink()
    assert answer() == ["a", "a", "c"]
    assert len(segments(store)) == 1


def test_a_damaged_log_is_named_each_time_and_the_others_answer(store, cli):
    add("a", "b")
    assert answer() == ["a", "b"]
    flip_bytes(store / "runs/a.parquet")
    ran = cli("sql", "SELECT run_id FROM runs", "--format", "json")
    assert (ran.json, "a.parquet is damaged" in ran.err) == ([{"run_id": "b"}], True)
    again = subprocess.run([*FMLBENCH, "runs"], capture_output=True, text=True, check=True)
    assert "a.parquet is damaged" in again.stderr


@pytest.mark.parametrize("ending", ["duckdb", "json"])
def test_a_damaged_cache_is_rebuilt(store, ending):
    add("a", "b")
    answer()
    [file] = store.glob(f"cache/log/*.{ending}")
    flip_bytes(file)
    assert answer() == ["a", "b"]
    assert (file.exists(), len(segments(store))) == (False, 1)


def test_a_read_only_store_answers_and_is_not_written_to(store, tmp_path):
    add("a")
    (store / "cache").write_text("stops even the superuser")
    store.chmod(0o555)
    try:
        assert answer() == answer() == ["a"]
    finally:
        store.chmod(0o755)
    assert len(list(tmp_path.glob("cache/stores/*/log/*.duckdb"))) == 1


def test_a_full_disk_leaves_queries_working(store):
    add("a")
    ran = subprocess.run(
        [*FMLBENCH, "sql", "SELECT run_id FROM steps", "--format", "csv"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)),
        capture_output=True,
        text=True,
    )
    assert (ran.stdout.split(), ran.stderr) == (["run_id", "a"], "")
    assert list(store.glob("cache/log/*")) == []


def test_a_connection_outlives_the_files_that_it_was_opened_on(store):
    add("a")
    with fmlbench.connect() as db:
        before = segments(store)
        add("b")
        subprocess.run([*FMLBENCH, "runs"], capture_output=True, check=True)
        assert before.isdisjoint(segments(store))
        shutil.rmtree(store)
        assert db.sql("SELECT run_id, count(*) FROM events GROUP BY ALL").fetchall() == [("a", 4)]


def test_queries_lose_and_double_nothing_while_runs_are_written_and_compacted():
    writers = [subprocess.Popen([sys.executable, "-c", WRITER]) for _ in range(3)]
    seen, busy = set(), True
    while busy:
        busy = any(writer.poll() is None for writer in writers)
        steps = answer("SELECT run_id || step FROM steps")
        assert len(steps) == len(set(steps))
        assert seen <= set(steps)
        seen = set(steps)
    assert (len(seen), [writer.returncode for writer in writers]) == (36, [0, 0, 0])


@pytest.mark.parametrize("sealed", [False, True])
def test_narrowing_keeps_the_logs_about_a_run_and_its_task(cli, sealed):
    add("mine", task="t")
    add("other", task="u")
    measured = {"task_version": "1", "profile": "small", "seed": 1, "status": "ok"}
    notes = {
        "task": SeedMeasured(task="t", **measured),
        "run": SeedMeasured(task="t", about_run="mine", **measured),
        "label": StepLabelled(about_run="mine", model="m", metric="m"),
        "other task": SeedMeasured(task="u", **measured),
        "other run": SeedMeasured(task="t", about_run="other", **measured),
    }
    ids = {}
    for name, event in notes.items():
        with closing(Journal(Store.open())) as journal:
            journal.append(event, RunEnded(status="finished"))
            ids[name] = journal.run_id
            if sealed:
                journal.seal()
    kept = answer("SELECT DISTINCT run_id FROM events", ["mine"])
    assert kept == sorted(["mine", ids["task"], ids["run"], ids["label"]])
    assert answer("SELECT run_id FROM runs") == ["mine", "other"]
    assert "Run other" in cli("show", "latest").out
    assert "seed scores or labels" in cli("show", ids["label"]).err


def test_a_log_that_is_no_run_is_never_offered_as_one(cli):
    with closing(Journal(Store.open())) as journal:
        journal.append(StepLabelled(about_run="gone", model="m", metric="m"))
    for wanted in ("latest", journal.run_id[:5]):
        said = cli("show", wanted).err
        assert ("no runs" in said, journal.run_id in said) == (True, False)
