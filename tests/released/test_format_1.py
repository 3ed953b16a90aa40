"""What a release wrote or offered keeps working. Nothing under `format-1/` may be edited."""

import json
import shutil
from pathlib import Path

import pytest
import typer

import fmlbench
from fmlbench.cli import app

from support import column, rows

RELEASED = Path(__file__).parent.parent / "store" / "format-1"
EXPECTED = json.loads((RELEASED / "expected.json").read_text())


@pytest.fixture
def old_store(store):
    return shutil.copytree(RELEASED / "store", store)


def test_a_store_of_format_1_opens_whole(old_store, cli):
    assert cli("migrate").status == 0
    assert cli("verify", "--digest", EXPECTED["digest"]).status == 0
    for view, count in EXPECTED["rows"].items():
        assert column(f"SELECT count(*) FROM {view}") == [count], view
    figures = rows("SELECT run_id, performance, selected_test FROM performance ORDER BY run_id")
    assert figures == EXPECTED["performance"]


def test_its_interrupted_run_resumes(old_store, cli):
    (run_id,) = column("SELECT run_id FROM runs WHERE status = 'interrupted'")
    ran = cli("resume", run_id, "--task", RELEASED / "toy", "--agent", RELEASED / "agent.py")
    assert ran.status == 0, ran.err
    assert column("SELECT list(val_score ORDER BY step) FROM steps WHERE run_id = ?", run_id) == [
        [0.6, 0.7, 0.8]
    ]


def commands_and_options(command=None, prefix=""):
    command = command or typer.main.get_command(app)
    names = [f"{prefix}{o}" for each in command.params for o in each.opts if o.startswith("-")]
    for name, below in getattr(command, "commands", {}).items():
        names += commands_and_options(below, f"{prefix}{name} ")
    return names


def test_released_names_remain():
    assert set(EXPECTED["python"]) <= set(fmlbench.__all__)
    assert set(EXPECTED["options"]) <= set(commands_and_options())
    with fmlbench.connect() as db:
        for view, columns in EXPECTED["columns"].items():
            assert set(columns.split()) <= set(db.sql(f"FROM {view}").columns), view
