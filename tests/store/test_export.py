import json
import shutil
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from studies import chained

import fmlbench
from fmlbench import events as kinds
from fmlbench.store.export import export
from fmlbench.store.journal import Journal
from fmlbench.store.layout import Store
from fmlbench.store.logs import logs_in
from fmlbench.store.merge import add_log

from support import FMLBENCH, model, write_task

texts = st.text(st.characters(), max_size=20)
floats = st.floats(allow_nan=False, allow_infinity=False)
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | floats | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)


def add_run(run_id, task="t", agent="a", status="finished"):
    """Each transcript field holds the word "private"."""
    start = {"task": task, "agent": agent, "metric": "m", "goal": "max", "model": "llm"}
    asked = [{"role": "user", "content": "private prompt"}]
    events = [
        kinds.RunStarted(**start, host="private", settings="private"),
        kinds.StepStarted(step=0),
        kinds.StepEnded(step=0, status="ok", val_score=0.5),
        kinds.ModelCalled(step=1, request=asked, response="private reply", input_tokens=7),
        kinds.AgentActed(
            step=1, kind="command", command="ls \x1b", response="private", exit_code=2
        ),
        kinds.ValueRecorded(key="k", result="private"),
        kinds.StepStarted(step=1, parent_step=0, idea="an idea"),
        kinds.FileEdited(step=1, path="a.py", change="add", diff="+a\n", content="a\n"),
        kinds.CommandRan(step=1, stage="s", command="c", stdout="private", stderr="private"),
        kinds.StepEnded(step=1, status="ok", val_score=0.75, feedback_text="private output"),
        kinds.RunEnded(status=status, error="private"),
    ]
    add_log(Store.open(), chained(run_id, events))


def everything_in(folder):
    tables = (duckdb.sql(f"FROM '{file}'").fetchall() for file in folder.glob("*.parquet"))
    return str(list(tables))


def test_an_export_without_transcripts_holds_none_and_keeps_its_digest(cli, tmp_path):
    add_run("sealed")
    add_run("journal", status="failed")
    digest = cli("verify").out.split()[-1]
    for folder, options in {"whole": [], "bare": ["--no-transcripts"]}.items():
        assert digest in cli("export", folder, *options).out
        assert cli("verify", folder, "--digest", digest).status == 0
        assert ("private" in everything_in(tmp_path / folder)) == (folder == "whole")
    assert "an idea" in everything_in(tmp_path / "bare")

    assert cli("import", "fmlbench", "bare", "--store", "theirs").status == 0
    assert cli("export", "again", "--store", "theirs").status == 0
    assert cli("verify", "again", "--digest", digest).status == 0


def test_a_filtered_export_is_described_and_checksummed(cli, tmp_path):
    for run_id, task, agent in [("kept", "t", "a"), ("left1", "t", "b"), ("left2", "u", "a")]:
        add_run(run_id, task, agent)
    digest = cli("export", "out", "--task", "t", "--agent", "a").out.split()[-1]
    out = tmp_path / "out"
    assert ("kept" in everything_in(out), "left" in everything_in(out)) == (True, False)
    assert cli("verify", "kept", "--digest", digest).status == 0

    dictionary = (out / "data_dictionary.md").read_text()
    assert digest in dictionary
    assert [line for line in dictionary.splitlines() if line.endswith("|  |")] == []
    checked = subprocess.run(["sha256sum", "-c", "SHA256SUMS"], cwd=out, capture_output=True)
    assert (checked.returncode, checked.stdout.count(b": OK")) == (0, len(list(out.iterdir())) - 1)
    assert "No run matches" in cli("export", "out", "--task", "u", "--agent", "b").err


@settings(max_examples=6)
@given(st.lists(st.tuples(json_values, texts, floats), min_size=10, max_size=10))
def test_any_values_come_back_from_an_export_unchanged(values):
    with tempfile.TemporaryDirectory() as folder:
        store = Store.open(Path(folder, "store"))
        with closing(Journal(store)) as journal:
            for value, text, number in values:
                journal.append(kinds.ModelCalled(request=value, response=text, seconds=number))
            written = list(journal.rows())
            journal.seal()
        export(store, Path(folder, "out"))
        assert [list(log.rows) for log in logs_in(Path(folder, "out"))] == [written]


def test_a_trajectory_has_each_turn_in_order(cli, tmp_path):
    add_run("one")
    assert cli("export", "out", "--format", "atif").status == 0
    trajectory = json.loads((tmp_path / "out/one.atif.json").read_text())
    assert trajectory["agent"] == {"name": "a", "version": "unknown", "model_name": "llm"}
    assert trajectory["final_metrics"] == {"total_prompt_tokens": 7, "total_steps": 6}
    assert [(step["step_id"], step["source"], step["message"]) for step in trajectory["steps"]] == [
        (1, "user", "t"),
        (2, "system", "Baseline: ok, val_score 0.5"),
        (3, "user", "private prompt"),
        (4, "agent", "private reply"),
        (5, "agent", ""),
        (6, "agent", "an idea"),
    ]
    [call], [result] = (
        (last := trajectory["steps"][-1])["tool_calls"],
        last["observation"]["results"],
    )
    assert call["arguments"]["edits"] == [{"path": "a.py", "change": "add", "diff": "+a\n"}]
    assert result == {"source_call_id": "step-1", "content": "ok, val_score 0.75\nprivate output"}

    assert "earlier export" in cli("export", "out", "--no-transcripts").err
    assert cli("export", "out", "--format", "atif", "--no-transcripts").status == 0
    assert "private" not in (tmp_path / "out/one.atif.json").read_text()


def test_half_an_export_is_not_published_with_the_next(cli, tmp_path):
    add_run("one")
    cli("export", "out")
    (tmp_path / "out/data_dictionary.md").unlink()
    assert "earlier export" in cli("export", "out", "--format", "atif", "--no-transcripts").err


def test_a_step_shows_an_outside_agents_transcript(cli):
    add_run("one")
    assert "[command (exit 2)] $ ls \\x1b\nprivate" in cli("show", "one", "--step", 1).out


@pytest.mark.parametrize("apply", [["git", "apply"], ["patch", "-p1", "--binary"]])
def test_a_patch_turns_the_source_into_the_steps_code(cli, tmp_path, apply):
    shipped = {"extra/gone.py": "x\n", "extra/blank.py": "", "extra/dos.py": "a\r\n\x0cb\r\n"}
    task = write_task(tmp_path / "toy", files={f"repo/{p}": text for p, text in shipped.items()})
    with fmlbench.open_lab(task, steps=3) as lab:
        first = lab.step({"extra/gone.py": None, "extra/blank.py": None, 'extra/a "é".py': "x"})
        edits = {"extra/empty one.py": "", "extra/dos.py": "a\r\n\x0cc"}
        second = lab.step(edits | model(0.9), first)
        lab.step({"train.py": "protected"})
    patch = cli("show", "latest", "--patch")
    assert "Step 2" in patch.err
    real = [*FMLBENCH, "show", "latest", "--step", "2", "--patch"]
    tree = shutil.copytree(task / "repo", tmp_path / "tree")
    subprocess.run(apply, input=subprocess.check_output(real), cwd=tree, check=True)
    found = {str(p.relative_to(tree)): p.read_bytes().decode() for p in tree.rglob("*.py")}
    assert found == {**second.files, "train.py": found["train.py"]}
    assert "rejected" in cli("show", "latest", "--step", 3, "--patch").err
