"""`fmlbench query`: a user's files, tables for a paper, and the manual's recipes."""

import re
import subprocess
import sys

import pytest
from studies import write_log, write_run, write_study

from fmlbench import connect, open_lab
from fmlbench.analysis.sql.catalog import named_queries
from fmlbench.cli.display.columns import lay_out
from fmlbench.events import RunPlanned, StepConfirmed
from fmlbench.store.layout import Store
from fmlbench.store.vector_parts import add_vectors

from support import ROOT, column, model, scripted_run

OWN = "-- Côté rounds\nSELECT agent, 'é' AS mark, mean_improvement\nFROM leaderboard;\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_users_file_runs_however_it_was_saved(tmp_path, cli, encoding):
    write_study({"a": {"t": [0.25]}, "b": {"t": [0.5]}})
    (tmp_path / "Mine.SQL").write_bytes(OWN.replace("\n", "\r\n").encode(encoding))
    ran = cli("query", "Mine.SQL", "--agent", "a", "--format", "json")
    assert ran.json == [{"agent": "a", "mark": "é", "mean_improvement": 0.25}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("COPY (FROM runs) TO 'written.csv'", "read-only"),
        ("FROM runs; COPY (FROM runs) TO 'written.csv'", "read-only"),
        ("ATTACH 'written.db'", "read-only"),
        ("FROM enable_logging(storage = 'file', storage_path = 'written')", "read-only"),
        ("-- nothing yet", "no query"),
        ("FROM leaderbord", "mine.sql: "),
        ("#" * (2**22 + 1), "larger than"),
    ],
    ids=lambda text: text[:20],
)
def test_a_users_file_can_only_read(tmp_path, cli, text, message):
    (tmp_path / "mine.sql").write_text(text)
    ran = cli("query", "mine.sql")
    assert (ran.status, ran.out, message in ran.err) == (2, "", True)
    assert not list(tmp_path.glob("written*"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.sql", "Cannot read absent.sql"),
        ("compare --against alpah", "Did you mean alpha?"),
        ("leaderboard --against alpha", "query compare"),
        ("leaderboard --judge m", "query contribution"),
        ("contribution --base-url http://localhost/v1", "--judge"),
        ("contribution --judge m", "names no provider"),
        ("mine.sql --output mine.sql", "the query itself"),
    ],
)
def test_a_mistake_is_explained(tmp_path, cli, arguments, message):
    write_run([0.1], code=["1", "2"], agent="alpha")
    (tmp_path / "mine.sql").write_text(OWN)
    ran = cli("query", *arguments.split())
    assert (ran.status, ran.out, message in ran.err) == (2, "", True)


def test_a_table_for_a_paper_has_steady_digits_and_no_idle_columns(cli, tmp_path):
    write_study({"a_b": {"t1": [0.5], "t2": [0.7]}, "c&d": {"t1": [0.4999], "t2": [0.69990001]}})
    header = "agent, model, other, tasks, difference:3, ci_low:3, ci_high:3, p, p_holm"
    (tmp_path / "t.sql").write_text(f"-- The t-test.\n-- In a paper: {header}\nFROM compare")
    assert cli("query", "t.sql", "--against", "a_b", "--format", "latex").out.splitlines()[2:5] == [
        r"Agent & Other & Tasks & Difference & CI low & CI high & p & p (Holm) \\",
        r"\hline",
        r"c\&d & a\_b & 2 & $-$0.000100 & $-$0.00010 & $-$0.000100 & $<$0.001 & $<$0.001 \\",
    ]
    write_run([0.25], feedback="test")
    ran = cli("query", "leaderboard", "--format", "markdown")
    assert "| 1 | a_b | 0.600 | 0.100 | 1.000 | 2 | 2 | - | val |" in ran.out
    assert "| test feedback | test |" in ran.out
    assert "fewer than 2 full rounds" in ran.err


def test_a_folded_table_names_its_rows_in_every_block():
    rows = [[str(n), f"agent{n}", *(f"{n}.{column}000" for column in range(6))] for n in (1, 2)]
    folded = lay_out(["rank", "agent", *"abcdef"], rows, [True, False, *[True] * 6], 40)
    assert folded.count("   2  agent2  ") == 2


def test_wide_characters_keep_the_columns_in_line():
    table = lay_out(["name", "n"], [["模型模型", "1"], ["a", "2"]], [False, True], None)
    assert table.splitlines()[2:] == ["模型模型  1", "a         2"]


@pytest.fixture
def study(task):
    import numpy as np

    for agent, seed in [("a", 0), ("a", 1), ("b", 0)]:
        with open_lab(task, agent=agent, seed=seed, steps=3) as lab:
            lab.record_usage(model="m", input_tokens=100, output_tokens=10, cost_usd=0.25)
            first = lab.step(model(0.6, 0.7, before="print('loss: 0.5')"), idea="add dropout")
            lab.step(model(0.8 + seed / 10, 0.6, before="def unused(): pass"), first)
            lab.step({"model.py": "1 / 0"})
    hashes = column("SELECT DISTINCT code_hash FROM steps_and_baselines")
    vectors = np.random.default_rng(0).random((len(hashes), 4), np.float32)
    add_vectors(Store.open(None), "microsoft/graphcodebert-base", hashes, vectors)


def write_what_only_some_studies_have():
    for k in (0, 1):
        run = write_run([0.1 * k], agent="c", params={"k": k})
    write_log(StepConfirmed(about_run=run, step=1, confirm_seeds=1, seed=7, status="ok"))
    setting = {"agent": "c", "profile": "small", "feedback": "val"}
    write_log(*(RunPlanned(task=task, **setting) for task in ("t", "toy")))
    write_study({"d": {"t": [0.1, 0.2, 0.4]}})


def test_every_recipe_and_every_named_query_answers(study, cli):
    manual = (ROOT / "docs/sql.md").read_text()
    recipes = re.findall(r"```sql\n(.*?)```", manual, re.DOTALL)
    assert len(recipes) >= 10
    for recipe in recipes:
        found = cli("sql", recipe, "--format", "json").json
        assert found, recipe
        assert all(any(row[name] is not None for row in found) for name in found[0]), recipe
    (program,) = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    exec(program, names := {})
    assert len(names["table"]) == 1

    write_what_only_some_studies_have()
    metrics = (ROOT / "docs/metrics.md").read_text()
    with connect() as db:
        for name, query in named_queries().items():
            result = db.sql(f"FROM {name}")
            assert result.fetchall() or name == "medals"
            assert set(query.paper_columns) <= set(result.columns)
            assert f"| `{name}` |" in metrics
        unheld = "SELECT embedding_spread([]), embedding_dimension(['no such code', NULL])"
        assert db.sql(unheld).fetchall() == [(None, None)]


def test_plain_queries_import_no_model_and_no_statistics():
    write_study({"a": {f"t{task}": [task / 10, 0.05, 0.9] for task in range(6)}})
    code = (
        "import sys, fmlbench; db = fmlbench.connect(); "
        "assert db.sql('SELECT ci_high FROM leaderboard').fetchall()[0][0]; print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "duckdb" in loaded.split()
    assert not {"pandas", "scipy", "statsmodels", "torch", "transformers"} & set(loaded.split())


def test_a_query_on_sealed_runs_imports_neither_sqlmodel_nor_arrow(task, cli):
    scripted_run(task, [model(0.6)])
    assert cli("runs").status == 0  # compacts the log, which takes both
    command = [sys.executable, "-X", "importtime", "-m", "fmlbench", "query", "performance"]
    loaded = set(subprocess.run(command, capture_output=True, text=True, check=True).stderr.split())
    assert "duckdb" in loaded
    assert not {"numpy", "pyarrow", "sqlalchemy", "sqlmodel"} & loaded


def test_a_run_does_not_import_sqlmodel(task):
    command = [sys.executable, "-X", "importtime", "-m", "fmlbench", "run", task, "random-search"]
    ran = subprocess.run([*command, "--steps", "1"], capture_output=True, text=True, check=True)
    assert "pyarrow" in ran.stderr.split()
    assert not {"sqlalchemy", "sqlmodel"} & set(ran.stderr.split())
