"""A query file works however its SQL is written, and a broken one breaks no other."""

import shutil

import duckdb
import pytest
from studies import write_run

import fmlbench
from fmlbench.analysis.sql import catalog
from fmlbench.analysis.sql.dependencies import Dependencies
from fmlbench.analysis.sql.parsing import references
from fmlbench.store.layout import Store
from fmlbench.store.views import STORE_TABLES, open_views

from support import column, write_files

# Each gives one row with x = 0.25. No embedder can be loaded, so none may need `diversity`.
SPELLINGS = {
    "lower case": "select best_val as x from performance",
    "upper-case name": "SELECT best_val AS x FROM PERFORMANCE",
    "quoted name": 'SELECT best_val AS x FROM "performance"',
    "schema": "SELECT best_val AS x FROM main.performance",
    "comma join": "SELECT best_val * steps_valid AS x FROM runs, performance, step_rates",
    "comment between": "SELECT best_val AS x FROM /* the */ performance",
    "FROM in comments": "/* FROM mine */ SELECT 0.25 AS x -- JOIN diversity",
    "FROM in a string": "SELECT 0.25 AS x WHERE 'FROM mine JOIN diversity' <> ''",
    "dashes in a string": "SELECT if('--' = '', 0, best_val) AS x FROM performance",
    "semicolon": "SELECT best_val AS x FROM performance;\n-- the end",
    "CTE of its own name": "WITH Mine AS (FROM performance) SELECT best_val AS x FROM mine",
    "recursive CTE": "WITH RECURSIVE mine(x) AS (SELECT 0.25 UNION FROM mine) FROM mine",
    "CTE that hides a query": "WITH diversity AS (SELECT 0.25 AS x) FROM diversity",
    "CTE over its namesake": "WITH cost AS (FROM cost) SELECT cost_usd + 0.25 AS x FROM cost",
    "recursive CTE over its namesake": "WITH RECURSIVE cost(x) AS "
    "(SELECT cost_usd + 0.25 FROM cost UNION FROM cost) FROM cost",
    "CTE out of scope": "SELECT best_val AS x "
    "FROM (WITH performance AS (SELECT 1) FROM performance), performance",
    "CTE passed over by a schema": "WITH performance AS (SELECT 1) "
    "SELECT best_val AS x FROM main.performance",
    "macro in upper case": "SELECT CLAMPED (1, 0, 0.25) AS x",
    "macro that calls Python": "SELECT correlation_p(0, 5) / 4 AS x",
    "macro after a dot": "SELECT (1).clamped(0, 0.25) AS x",
    "view as an argument": "SELECT sum(count) / 4 AS x FROM histogram(step_rates, steps_valid)",
}
BROKEN = {
    "syntax": "SELEC 1",
    "empty": "-- nothing yet",
    "two statements": "SELECT 1; DROP VIEW runs",
    "no query": "DROP VIEW runs",
    "unknown table": "FROM absent",
    "itself": "FROM mine",
}


@pytest.fixture
def drop_in(tmp_path, monkeypatch):
    """Adds files to a copy of `queries/`. The store has one run, whose one step scores 0.25."""
    folder = shutil.copytree(catalog.QUERIES, tmp_path / "queries")
    monkeypatch.setattr(catalog, "QUERIES", folder)
    monkeypatch.setenv("FMLBENCH_EMBEDDER", str(tmp_path / "no-model"))
    write_run([0.25], code=["1", "2"])

    def add(files):
        write_files(folder / "team", files)
        catalog.query_files.cache_clear()

    yield add
    catalog.query_files.cache_clear()


@pytest.mark.parametrize("sql", SPELLINGS.values(), ids=SPELLINGS)
def test_a_query_file_works_however_it_is_spelt(drop_in, tmp_path, cli, sql):
    drop_in({"mine.sql": sql})
    (tmp_path / "own.sql").write_text(sql)
    for command in (["query", "mine"], ["query", "own.sql"], ["sql", "FROM mine"]):
        assert cli(*command, "--format", "json").json == [{"x": 0.25}], command
    assert column("FROM mine") == [0.25]


@pytest.mark.parametrize("name", ["Top-3 runs", "order"])
def test_a_query_file_can_have_any_name_and_encoding(drop_in, cli, name):
    drop_in({f"{name}.sql": "SELECT 'é' AS x".encode("utf-16"), "outer.sql": f'FROM "{name}"'})
    for query in (name, "outer"):
        assert cli("query", query, "--format", "json").json == [{"x": "é"}]


def assert_the_others_work(cli):
    assert cli("query", "performance", "--format", "json").json[0]["best_val"] == 0.25
    assert cli("sql", "SELECT count(*) AS n FROM leaderboard", "--format", "json").json == [
        {"n": 1}
    ]
    for command in (["query"], ["sql", "SHOW TABLES"], ["sql", "FROM duckdb_columns()"]):
        assert "leaderboard" in cli(*command).out, command
    assert column("SELECT best_val FROM performance") == [0.25]


@pytest.mark.parametrize("sql", BROKEN.values(), ids=BROKEN)
def test_a_broken_file_is_named_and_breaks_no_other_query(drop_in, cli, sql):
    drop_in({"mine.sql": sql})
    failed = cli("query", "mine")
    assert (failed.status, failed.out, "mine" in failed.err) == (1, "", True)
    assert_the_others_work(cli)


def test_a_file_that_cannot_be_read_is_left_out(drop_in, cli):
    drop_in({"folder.sql/notes": "", "._editor.sql": b"\0\5\26"})
    listing = cli("query")
    assert ("folder is left out" in listing.err, "editor" in listing.err) == (True, False)
    assert_the_others_work(cli)


def test_a_file_cannot_take_the_name_of_a_view(drop_in, cli):
    drop_in({"runs.sql": "SELECT 1 AS x"})
    assert "team/runs.sql is left out" in cli("sql", "SHOW TABLES").err
    assert_the_others_work(cli)


def test_two_files_of_one_name_get_a_warning(drop_in, cli):
    drop_in({"cost.sql": "SELECT 1 AS x"})
    assert "team/cost.sql hides" in cli("query", "cost").err


def test_a_cycle_is_spelt_out(drop_in, cli):
    drop_in({"outer.sql": "from a", "a.sql": "from runs, b", "b.sql": 'from "A"'})
    for command in (["query", "outer"], ["sql", "FROM a"]):
        failed = cli(*command)
        assert (failed.status, "a cycle: a -> b -> a. Change " in failed.err) == (1, True)
    assert_the_others_work(cli)


def test_a_misspelt_query_gets_the_nearest_name(cli):
    assert 'Did you mean "leaderboard"' in cli("sql", "FROM leaderbord").err


def test_a_query_needs_only_what_it_leads_to():
    with open_views(Store.open()) as db:
        needed = Dependencies(db, references(db, "FROM outcomes"))
    assert needed.queries.keys() == {"outcomes", "confirmed"}
    assert needed.functions & catalog.macros().keys() == {"reasons"}
    assert not needed.needs_everything


def test_the_stores_own_names_are_all_listed():
    with open_views(Store.open()) as db:
        assert {name for (name,) in db.sql("SHOW TABLES").fetchall()} == STORE_TABLES


def test_every_statement_of_the_macro_file_is_found():
    statements = duckdb.extract_statements((catalog.QUERIES / "macros.sql").read_text())
    assert len(catalog.macros()) == len(statements)
    with fmlbench.connect() as db:
        assert all(references(db, f"SELECT {macro.body}") for macro in catalog.macros().values())
