import csv
import io
import os
import pty
import signal
import subprocess
import sys

import pyarrow.parquet as pq
import pytest

from fmlbench import open_lab

from support import (
    column,
    journal_events,
    model,
    rows,
    scripted_run,
    start,
    wait_until,
    write_files,
)

AGENT = """\
def search(lab):
    while lab.steps_left:
        lab.step({"model.py": f"VAL = TEST = {lab.params.get('x', lab.rng.random())}"}, lab.best)

def broken(lab):
    lab.step({})
    return {}["missing"]

def slow(lab):
    lab.step({})
    lab.step({"model.py": "import time; time.sleep(600)"})
"""
HOSTILE = "=cmd|'/c calc'!A1 \x1b]0;title\x07 [red]<b>{x}_%\n\"'; DROP VIEW runs --"


@pytest.fixture
def agent(tmp_path):
    return write_files(tmp_path, {"mine.py": AGENT}) / "mine.py"


def test_a_run_prints_progress_then_a_summary_and_what_to_try_next(task, agent, cli):
    ran = cli("run", task, agent, "--steps", 2, "--set", "x=0.875", "--name", "label")
    (run,) = rows("FROM runs")
    assert ran.status == 0
    assert "step 2/2  ok         0.8750  (best 0.8750)" in ran.err
    assert f"fmlbench show {run['run_id']}" in ran.err
    assert ran.out.splitlines()[2].split()[:3] == [run["run_id"], "0", "finished"]
    assert "\x1b" not in ran.err + ran.out
    assert (run["agent"], run["params"]) == ("label", '{"x":0.875}')


def test_rounds_in_parallel_equal_rounds_in_turn(task, agent, cli):
    for jobs in (1, 2):
        options = ["--steps", 2, "--rounds", 3, "--seed", 5, "--jobs", jobs, "--study", jobs]
        assert cli("run", task, f"{agent}:search", *options).status == 0
    in_turn, parallel = column(
        "SELECT list([round, seed, val_score] ORDER BY seed, step) "
        "FROM runs JOIN steps USING (run_id) GROUP BY study"
    )
    assert in_turn == parallel
    assert [entry[:2] for entry in parallel[::2]] == [[0, 5], [1, 6], [2, 7]]


def test_an_agent_that_raises_gives_one_message_and_keeps_its_steps(task, agent, cli):
    ran = cli("run", task, f"{agent}:broken")
    assert ran.status == 1
    assert f"KeyError: 'missing' ({agent}, line 7)" in ran.err
    assert "Traceback" not in ran.err
    assert column("SELECT steps_executed FROM step_rates WHERE status = 'failed'") == [1]
    assert "Traceback" in cli("show", "latest").out


@pytest.mark.parametrize("jobs", [1, 2])
def test_ctrl_c_ends_the_runs_as_interrupted(task, agent, store, jobs):
    running = start("run", task, f"{agent}:slow", "--rounds", jobs, "--jobs", jobs)
    wait_until(lambda: sum(e.get("step") == 2 for e in journal_events(store)) == 2 * jobs)
    os.killpg(running.pid, signal.SIGINT)
    _, err = running.communicate(timeout=60)
    assert (running.returncode, "Traceback" in err) == (130, False)
    assert column("SELECT status || steps_executed FROM step_rates") == ["interrupted1"] * jobs


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run fairnes random-search", "Did you mean fairness?"),
        ("run . random-search", "has no task.toml"),
        ("run toy random", "Did you mean random-search?"),
        ("run toy absent.py:search", "no agent file"),
        ("run toy mine.py:serch", "Did you mean search?"),
        ("run toy random-search --step 3", "--steps"),
        ("run toy random-search --steps -1", "Invalid value for '--steps'"),
        ("run toy random-search --seed 4294967296", "Bad seed"),
        ("run toy random-search --set scael=2", "Did you mean scale?"),
        ("run toy random-search --set scale=big", "like its default"),
        ("run toy random-search --set scale", "KEY=VALUE"),
        ("query preformance", "Did you mean performance?"),
        ("query performance --task tyo", "Did you mean toy?"),
        ("query performance --format xml", "Invalid value for '--format'"),
        ("query performance --output absent/a.csv", "does not exist"),
        ("query performance --output store/runs/a.parquet", "belongs to the store"),
        ("sql SELEC", 'syntax error at or near "SELEC"'),
        ("sql FROM(step)", "Parser Error"),
        ('sql FROM"step"', 'Did you mean "steps"?'),
        ("show zzzzzzzzzzzz", "Unknown run"),
        ("show latest --step 9", "no step 9"),
        ("runs --store mine.py", "is a file"),
        ("export mine.py", "is a file"),
        ("qurey", "Did you mean 'query'?"),
        ("run ~no-such-user/toy random-search", "Unknown task"),
        ("query performance --output toy", "is a folder"),
    ],
)
def test_a_mistake_gets_a_message_and_status_2(task, agent, cli, arguments, message):
    scripted_run(task, [])
    ran = cli(*arguments.split())
    assert (ran.status, ran.out) == (2, "")
    assert message in ran.err
    assert column("SELECT count(*) FROM runs") == [1]


def test_the_listings(cli):
    for command, name in {"tasks": "fairness", "agents": "random-search", "query": "cost"}.items():
        assert name in [row["name"] for row in cli(command, "--format", "json").json]
    assert cli("runs", "--format", "json").json == []
    assert cli("query", "cost", "--show-sql").out.startswith("-- The tokens")
    assert (cli("doctor").status, cli("migrate").status) == (0, 0)


def test_filters_apply_before_aggregating(task, cli):
    first = scripted_run(task, [model(0.6)], agent="a", model="m")
    scripted_run(task, [model(0.8)], agent="b")

    def mean(*filters):
        return cli(
            "sql", "SELECT avg(val_score) AS x FROM steps", "--format", "json", *filters
        ).json

    assert mean() == mean("--agent", "a", "--agent", "b") == [{"x": 0.7}]
    assert mean("--model", "m") == mean("--run", first.run_id[:6]) == [{"x": 0.6}]
    assert mean("--run", "latest") == [{"x": 0.8}]
    assert "No run matches" in cli("sql", "FROM steps", "--agent", "b", "--model", "m").err


def test_show_draws_the_tree_and_opens_a_step(task, cli):
    with open_lab(task) as lab:
        first = lab.step(model(0.6), idea="first")
        lab.step({"model.py": "1 / 0"})
        lab.record_usage(model="m", input_tokens=11, output_tokens=7)
        lab.step(model(0.9, before="print('hello')"), first, idea="third")
    tree = cli("show", "latest").out.splitlines()[-4:]
    assert [line.split()[:2] for line in tree] == [
        ["0", "ok"],
        ["├─2", "crashed"],
        ["1", "ok"],
        ["3", "*"],
    ]
    step = cli("show", lab.run_id, "--step", 3).out
    for part in ("third", "-VAL = 0.6", "+VAL = 0.9", "\nhello", "11 in, 7 out"):
        assert part in step


def test_text_stays_text_in_every_format(task, cli):
    with open_lab(task) as lab:
        lab.step(model(0.6, before=f"print({HOSTILE!r})"), idea=HOSTILE)

    def idea(format):
        return cli("sql", "SELECT idea, -1.5 AS x FROM steps", "--format", format)

    assert idea("json").json == [{"idea": HOSTILE, "x": -1.5}]
    assert list(csv.reader(io.StringIO(idea("csv").out)))[1] == ["'" + HOSTILE, "-1.5"]
    assert r"cmd\|" in idea("markdown").out
    assert r"\<b\>" in idea("markdown").out
    assert r"\{x\}\_\%" in idea("latex").out
    for shown in (idea("table"), cli("show", "latest"), cli("show", "latest", "--step", 1)):
        assert "\x1b" not in shown.out
        assert "[red]" in shown.out


def test_json_and_parquet_keep_full_precision(cli):
    query = "SELECT 1 / 3 AS third, 'nan'::DOUBLE AS undefined"
    assert cli("sql", query, "--format", "json").json == [{"third": 1 / 3, "undefined": None}]
    assert cli("sql", query, "--output", "a.parquet").out == ""
    assert pq.read_table("a.parquet")["third"].to_pylist() == [1 / 3]


def test_on_a_terminal_there_is_a_bar_and_wide_tables_fold(task, agent):
    def on_terminal(*arguments):
        screen, device = pty.openpty()
        env = os.environ | {"COLUMNS": "60", "TERM": "xterm"}
        running = start(*arguments, stdout=device, stderr=device, env=env)
        os.close(device)
        shown = b""
        with open(screen, "rb", buffering=0) as file, pytest.raises(OSError):
            while chunk := file.read(4096):
                shown += chunk
        assert running.wait() == 0
        return shown.decode()

    assert "━" in on_terminal("run", task, agent, "--steps", 2, "--rounds", 2)
    table = on_terminal("query", "performance", "--wide")
    assert max(map(len, table.splitlines())) <= 60
    assert "task=toy" in table
    assert "val_test_gap" in table


def test_help_imports_nothing_heavy():
    code = "import sys, fmlbench.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "typer" in loaded.split()
    assert not {"duckdb", "git", "numpy", "pyarrow", "sqlmodel", "torch"} & set(loaded.split())


def test_the_sql_of_a_named_query_runs_as_it_is_printed(task, cli):
    scripted_run(task, [model(0.6)])
    printed = cli("query", "step_rates", "--show-sql").out
    assert cli("sql", printed, "--format", "json").json[0]["steps_valid"] == 1


def test_an_agents_hash_covers_the_modules_beside_it(task, tmp_path):
    agent = "import helper\ndef search(lab): pass"
    for helper in ("A = 1", "A = 22"):
        write_files(tmp_path, {"mine.py": agent, "helper.py": helper})
        start("run", task, "mine.py").communicate()
    assert column("SELECT count(DISTINCT entry) FROM entries WHERE counted") == [2]


def test_an_agents_hash_does_not_depend_on_the_agents_loaded_before_it(task, tmp_path, cli):
    idle = "def search(lab): pass"
    write_files(
        tmp_path, {"plain.py": idle, "other.py": f"import own_tool\n{idle}", "own_tool.py": ""}
    )
    for agent in ("plain.py", "other.py", "plain.py"):
        assert cli("run", task, agent).status == 0
    assert column("SELECT count(DISTINCT agent_hash) FROM runs WHERE agent = 'plain'") == [1]
