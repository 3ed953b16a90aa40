"""What a terminal and a paper get of a query."""

import os
import pty
import subprocess

from studies import write_run, write_study

import fmlbench
from fmlbench.analysis.sql.catalog import named_queries
from fmlbench.cli.display.columns import lay_out

from support import FMLBENCH


def in_a_terminal(*arguments):
    ours, theirs = pty.openpty()
    screen = {"stdout": theirs, "stderr": theirs, "env": os.environ | {"COLUMNS": "120"}}
    subprocess.run([*FMLBENCH, *arguments], check=True, **screen)
    shown = os.read(ours, 2**16).decode()
    os.close(ours)
    os.close(theirs)
    return shown


def test_a_terminal_gets_the_few_columns_and_the_notes_and_a_pipe_gets_all(cli):
    write_study({"a": {"t": [0.1, 0.3]}, "b": {"t": [0.5, 0.6]}})
    write_run([], agent="b", seed=2, status="interrupted")
    shown = in_a_terminal("query", "leaderboard")
    header = "rank agent mean_improvement ci_low ci_high tasks runs marks"
    assert shown.splitlines()[0].split() == header.split()
    assert "Note on b: left out: 1 run stopped" in shown
    assert "sem_rounds" in in_a_terminal("query", "leaderboard", "--wide")
    assert "sem_rounds" in cli("query", "leaderboard").out


def test_every_header_names_columns_that_its_query_has():
    with fmlbench.connect() as db:
        for name, query in named_queries().items():
            columns = [row[0] for row in db.execute(f"DESCRIBE {name}").fetchall()]
            assert {*query.terminal_columns, *query.paper_columns} <= set(columns), name
            if len(columns) > 12 and query.pack != "building_blocks":
                assert query.terminal_columns, name


def test_the_results_table_has_entries_across_and_the_best_in_bold(cli):
    write_study(
        {"a_1": {"t": [0.1, 0.3], "u": [0.5, 0.5]}, "b|": {"t": [0.4, 0.4], "u": [0.4, 0.4]}}
    )
    write_run([0.9], agent="trial")
    assert cli("query", "results_table", "--format", "markdown").out.splitlines() == [
        "| task | b\\| | a_1 | trial |",
        "|---|--:|--:|--:|",
        "| t | **0.400 ± 0.000** | 0.200 ± 0.141 | 0.900 |",
        "| u | 0.400 ± 0.000 | **0.500 ± 0.000** | - |",
        "| Mean | **0.400 ± 0.000** | 0.350 ± 0.071 | - |",
    ]
    latex = cli("query", "results_table", "--format", "latex")
    assert r"t & $\mathbf{0.400 \pm 0.000}$ & $0.200 \pm 0.141$ & $0.900$ \\" in latex.out
    assert (r"a\_1" in latex.out, "normalised improvement" in latex.err) == (True, True)
    long = cli("query", "results_table", "--format", "json").json
    assert [(row["agent"], row["best"]) for row in long if row["task"] == "u"] == [
        ("b|", False),
        ("a_1", True),
    ]


def test_every_table_says_which_runs_it_leaves_out(cli):
    write_study({"a": {"t": [0.1, 0.3]}}, steps_assigned=8)
    write_study({"b": {"t": [0.5, 0.6]}}, steps_assigned=2)
    write_run([0.9], seed=2, steps_assigned=8, task_version="v2")
    cli("exclude", write_run([0.0], seed=3, steps_assigned=8), "--why", "unlucky")
    said = {
        name: cli("query", name, "--format", "markdown").err
        for name in ("results_table", "noise_floor", "compare")
    }
    assert "Left out: 1 run excluded, 1 run on another version of a task (" in said["results_table"]
    assert "Marks of a: runs excluded, budgets differ." in said["results_table"]
    assert "Left out: 1 run excluded (" in said["noise_floor"]  # it has a row for each version
    assert "Note: 2 runs left out" in said["compare"]
    assert "Note: budgets differ" in said["compare"]


def test_a_paper_never_prints_a_p_of_zero(cli):
    write_study({"a": {"t": [0.5 + n / 100 for n in range(10)]}, "b": {"t": [0.1, 0.2] * 5}})
    assert cli("query", "compare", "--format", "markdown").out.endswith("| \\<0.001 | \\<0.001 |\n")


def test_a_folded_table_keeps_each_interval_with_its_figure():
    names = ["agent", "runs", "gain", "gain_low", "gain_high"]
    cells = [[agent, *[number] * 4] for agent, number in ["a1", "b2"]]
    headers = lay_out(names, cells, [False, *[True] * 4], 33).splitlines()[::5]
    assert [line.split() for line in headers] == [names[:2], ["agent", *names[2:]]]
