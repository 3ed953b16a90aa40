"""A store of format 2, with its names. Nothing under `format-2/` may be edited."""

import json
import shutil

import pytest
from released.test_format_1 import RELEASED as FORMAT_1
from released.test_format_1 import commands_and_options

import fmlbench

from support import column, rows

RELEASED = FORMAT_1.with_name("format-2")
EXPECTED = json.loads((RELEASED / "expected.json").read_text())


@pytest.fixture
def old_store(store):
    return shutil.copytree(RELEASED / "store", store)


def test_it_opens_whole_with_its_plan_its_decisions_and_its_derived_runs(old_store, cli):
    assert cli("verify", "--digest", EXPECTED["digest"]).status == 0
    assert {view: column(f"SELECT count(*) FROM {view}")[0] for view in EXPECTED["rows"]} == (
        EXPECTED["rows"]
    )
    figures = rows("SELECT run_id, performance, selected_test FROM performance ORDER BY run_id")
    assert figures == EXPECTED["performance"]
    states = ["excluded", "extended", "finished", "finished", "stopped"]
    assert column("SELECT state FROM entries ORDER BY state") == states


def test_its_packed_journal_resumes_and_its_longer_run_extends(old_store, cli):
    places = ("--task", FORMAT_1 / "toy", "--agent", RELEASED / "agent.py")
    (stopped,) = column("SELECT run_id FROM runs WHERE status = 'interrupted'")
    (longer,) = column("SELECT run_id FROM runs WHERE extended_from IS NOT NULL")
    assert cli("resume", stopped, *places).status == 0
    assert cli("extend", longer, "--steps=4", *places).status == 0
    scores = "SELECT val_score FROM steps JOIN runs USING (run_id) WHERE {} ORDER BY step"
    assert column(scores.format("run_id = ?"), stopped) == [0.6, 0.7, 0.8]
    assert column(scores.format("extended_from = ?"), longer) == [0.6, 0.7, 0.8, 0.9]


def test_its_names_remain():
    assert set(EXPECTED["python"]) <= set(fmlbench.__all__)
    assert set(EXPECTED["options"]) <= set(commands_and_options())
    with fmlbench.connect() as db:
        for view, columns in EXPECTED["columns"].items():
            assert set(columns.split()) <= set(db.sql(f"FROM {view}").columns), view
