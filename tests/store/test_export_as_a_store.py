"""`--store` on an export, and the tables that an export holds for those without fmlbench."""

import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from studies import write_study

import fmlbench
from fmlbench.store.caches import stamp
from fmlbench.store.layout import Store
from fmlbench.store.vector_parts import add_vectors

from support import ROOT, column, model, rows, scripted_run

TABLES = ("performance", "results", "leaderboard")


@pytest.fixture
def study():
    write_study({"a": {"t": [0.6, 0.7], "u": [0.8, 0.6]}, "b": {"t": [0.9, 0.7], "u": [0.6, 0.5]}})


def state_of(folder):
    return {path: stamp(path) for path in [folder, *folder.rglob("*")]}


@pytest.mark.parametrize(
    ("options", "filters"), [([], {}), (["--no-transcripts", "--task", "t"], {"task": "t"})]
)
def test_an_export_holds_the_main_tables_and_gives_them_again(study, cli, options, filters):
    assert cli("export", "out", *options).status == 0
    dictionary = Path("out/data_dictionary.md").read_text()
    for name in TABLES:
        wanted = fmlbench.query(name, **filters)
        assert pq.read_table(f"out/{name}.parquet").to_pylist() == wanted.to_pylist() != []
        assert fmlbench.query(name, store="out").to_pylist() == wanted.to_pylist()
        section = dictionary.partition(f"## {name}.parquet")[2].partition("\n## ")[0]
        assert [each for each in wanted.column_names if f"`{each}`" not in section] == []
    assert "signed_improvement: the gain" in dictionary
    assert "In a terminal" not in dictionary


def test_reading_leaves_an_export_as_it_is_and_writing_says_to_import_it(task, cli, tmp_path):
    run_id = scripted_run(task, [model(0.6)]).run_id
    with pytest.raises(KeyboardInterrupt), fmlbench.open_lab(task, seed=1):
        raise KeyboardInterrupt
    hashes = column("SELECT DISTINCT code_hash FROM steps_and_baselines")
    add_vectors(Store.open(), "absent/model", hashes, np.eye(2, dtype=np.float32))
    digest = cli("export", "out").out.split()[-1]
    before = state_of(tmp_path / "out")

    for command in (
        ["runs"],
        ["show", run_id[:5], "--step", 1],
        ["sql", "FROM steps"],
        ["query", "step_changes"],
        ["query", "diversity", "--embedder", "absent/model"],
        ["verify", run_id],
        ["verify", "--digest", digest],
        ["export", "again"],
    ):
        ran = cli(*command, "--store", "out")
        assert (ran.status, "Warning" in ran.err) == (0, False), (command, ran.err)
    assert digest in ran.out
    assert rows("FROM embeddings ORDER BY 1", store="out") == rows("FROM embeddings ORDER BY 1")

    for command in (
        ["run", task, "random-search"],
        ["resume", "latest"],
        ["confirm", run_id],
        ["extend", run_id, "--steps", 3],
        ["exclude", run_id, "--why", "no reason"],
        ["import", "fmlbench", "again"],
        ["migrate"],
        ["query", "contribution", "--judge", "openai/any"],
    ):
        ran = cli(*command, "--store", "out")
        assert (ran.status, "fmlbench import fmlbench" in ran.err) == (2, True), (command, ran.err)
    for command in (["export", "out"], ["runs", "--output", "out/runs.parquet"]):
        assert "belongs to the store" in cli(*command, "--store", "out").err
    assert state_of(tmp_path / "out") == before


def test_an_export_that_changes_is_read_anew_and_a_forged_run_is_left_out(study, cli, tmp_path):
    cli("export", "out", "--agent", "a")
    assert column("SELECT count(*) FROM runs", store="out") == [4]
    cli("export", "out")
    events = pq.read_table("out/events.parquet")
    changed = events.to_pylist()
    changed[1]["elapsed"] += 1
    pq.write_table(pa.Table.from_pylist(changed, events.schema), "out/events.parquet")
    ran = cli("runs", "--store", "out", "--format", "json")
    assert (len(ran.json), f"Run {changed[1]['run_id']}, event 1" in ran.err) == (7, True)
    assert len(list(tmp_path.glob("cache/stores/*/[!.]*"))) == 1

    Path("out/events.parquet").write_bytes(b"half a download")
    assert "Copy it again" in cli("runs", "--store", "out").err
    cli("export", "turns", "--format", "atif")
    assert "holds trajectories" in cli("runs", "--store", "turns").err


def test_an_export_of_format_1_gives_the_tables_of_its_store():
    shutil.copytree(ROOT / "tests/store/format-1/store", "old")
    exported = ROOT / "tests/store/format-1-export"
    for name in TABLES:
        wanted = fmlbench.query(name, store="old").to_pylist()
        assert fmlbench.query(name, store=exported).to_pylist() == wanted != []


def test_the_drafts_of_a_killed_export_do_not_stay(study, cli):
    Path("out").mkdir()
    for name in ("events.parquet", "bcdfghjkmn.atif.json", "notes.txt"):
        Path(f"out/.{name}.0123abcd.draft").write_text("a transcript")
    assert cli("export", "out", "--no-transcripts").status == 0
    assert [path.name for path in Path("out").glob(".*")] == [".notes.txt.0123abcd.draft"]


def test_python_lists_the_queries_as_the_command_does(cli):
    assert fmlbench.query().to_pylist() == cli("query", "--format", "json").json
