"""The SQL views, the export and its dictionary all agree with the declared tables."""

import subprocess
import sys

import duckdb
import pytest
from studies import write_run

from fmlbench.events import Scored
from fmlbench.store.layout import Store
from fmlbench.store.view_tables import VIEW_TABLES
from fmlbench.store.views import PUBLIC_VIEWS, open_views


def test_every_public_view_has_a_table():
    assert tuple(VIEW_TABLES) == PUBLIC_VIEWS


@pytest.mark.parametrize("runs", [0, 1])
def test_the_views_have_the_declared_columns_order_and_types(runs):
    for _ in range(runs):
        write_run([0.1])
    with open_views(Store.open()) as db:
        for view, table in VIEW_TABLES.items():
            described = [row[:2] for row in db.execute(f"DESCRIBE FROM {view}").fetchall()]
            assert described == [(each.name, each.sql_type) for each in table.columns()], view
            assert table.__doc__ and all(each.meaning for each in table.columns()), view


def test_an_export_is_sorted_and_described_as_declared(cli, tmp_path):
    keys = [(1, "val", "b"), (1, "val", "a"), (1, "test", "z"), (0, "val", "c")]
    write_run([0.1], extra=[Scored(step=n, split=s, metric=m, value=0) for n, s, m in keys])
    assert cli("export", "out").status == 0
    exported = duckdb.sql("SELECT step, split, metric FROM 'out/scores.parquet'").fetchall()
    assert exported == sorted(keys)
    dictionary = (tmp_path / "out/data_dictionary.md").read_text()
    assert "Rows: 4, sorted by `run_id`, `step`, `split`, `metric`." in dictionary
    assert "| `split` | VARCHAR | `val` or `test`. |" in dictionary


def test_a_users_program_can_have_tables_of_the_same_names():
    code = """
import fmlbench.analysis.embeddings.chunk_cache, fmlbench.store.view_tables
from sqlmodel import SQLModel
assert not SQLModel.metadata.tables
"""
    subprocess.run([sys.executable, "-c", code], check=True)
