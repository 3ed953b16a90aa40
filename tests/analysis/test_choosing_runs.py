"""Filters, `exclude` and `rename`."""

import pytest
from studies import write_run

import fmlbench

from support import column, rows


def chosen(cli, *filters):
    return [row["run_id"] for row in cli("runs", *filters, "--format", "json").json]


def test_each_filter_narrows_the_runs(cli):
    first = write_run([0.1], study="pilot", params={"x": 1}, task_version="abc123")
    second = write_run([0.2], study="main", params={"x": 2}, task_version="abd456")
    full = write_run([0.3], study="main", profile="full", task_version="abd456")
    assert chosen(cli, "--study", "main") == [second, full]
    assert chosen(cli, "--study", "main", "--profile", "small") == [second]
    assert chosen(cli, "--task-version", "abc") == [first]
    assert chosen(cli, "--entry", "a [x=1]", "--entry", "a") == [first, full]
    assert chosen(cli, "--study", "pilot", "--entry", "a") == [first]  # as that study labels it
    assert fmlbench.query("performance", entry="a [x=2]")["run_id"].to_pylist() == [second]
    row = cli("runs", "--format", "json").json[0]
    assert (row["study"], row["params"], row["task_version"]) == ("pilot", '{"x":1}', "abc123")


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        (["--study", "mian"], "No run has the study 'mian'"),
        (["--entry", "it's"], "No run has the entry"),
        (["--task-version", "f0"], "No run has the task version 'f0'"),
        (["--task-version", ""], "No run has the task version ''"),
        (["--study", "main", "--agent", "b"], "No run matches all of the filters (--agent 'b' --"),
    ],
)
def test_a_filter_that_matches_nothing_is_an_error(cli, filters, message):
    write_run([0.1], study="main")
    write_run([0.1], agent="b")
    failed = cli("query", "leaderboard", *filters)
    assert (failed.status, failed.out, message in failed.err) == (2, "", True)


def test_an_excluded_run_is_left_out_and_named_until_that_is_undone(cli, tmp_path):
    write_run([0.1], steps_assigned=8)
    trial = write_run([0.9], seed=1, steps_assigned=1)
    assert cli("exclude", trial[:6], "--why", "it's a trial").status == 0
    figures = "SELECT agent, mean_improvement, excluded, marks FROM leaderboard"
    expected = [{"agent": "a", "mean_improvement": 0.1, "excluded": 1, "marks": "runs excluded"}]
    assert rows(figures) == expected
    assert column("SELECT why FROM entries WHERE NOT counted") == ["excluded: it's a trial"]
    assert "already" in cli("exclude", trial, "--why", "it's a trial").out

    for options in ([], ["--agent", "a", "--no-transcripts"]):
        folder, copy = tmp_path / f"export{len(options)}", tmp_path / f"copy{len(options)}"
        assert cli("export", folder, *options).status == 0
        assert cli("import", "fmlbench", folder, "--store", copy).status == 0
        assert rows(figures, store=copy) == expected

    assert cli("exclude", trial, "--undo").status == 0
    assert column("SELECT excluded FROM leaderboard") == [0, 0]
    assert column("SELECT excluded FROM decisions ORDER BY ts") == [True, False]
    assert cli("verify").status == 0


def test_excluding_a_seeds_first_run_lets_its_repeat_count_and_says_so(cli):
    first = write_run([0.1])
    write_run([0.9])
    cli("exclude", first, "--why", "the disk was full")
    assert rows("SELECT mean_improvement, marks FROM leaderboard") == [
        {"mean_improvement": 0.9, "marks": "runs excluded"}
    ]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["exclude", "latest"], "--why"),
        (["exclude", "latest", "nosuchrun", "--why", "x"], "nosuchrun"),
        (["rename", "b", "latest", "nosuchrun"], "nosuchrun"),
        (["rename", " ", "latest"], "one line"),
        (["rename", "b\nc", "latest"], "one line"),
    ],
)
def test_a_bad_decision_logs_nothing(cli, command, message):
    write_run([0.1])
    failed = cli(*command)
    assert (failed.status, message in failed.err, rows("FROM decisions")) == (2, True, [])


def test_a_rename_pools_other_code_only_when_asked_and_is_then_marked(cli):
    write_run([0.1], agent_hash="1111")
    tidied = write_run([0.3], agent="b", agent_hash="2222", seed=1)
    assert "a [code 2222]" in cli("rename", "a", tidied).out
    assert column("SELECT agent FROM leaderboard") == ["a [code 2222]", "a [code 1111]"]
    assert chosen(cli, "--agent", "a") == column("SELECT run_id FROM runs ORDER BY started_at")

    cli("rename", "a", tidied, "--merge")
    write_run([0.2], agent_hash="2222", seed=2)
    assert rows("SELECT agent, runs, marks FROM leaderboard") == [
        {"agent": "a", "runs": 3, "marks": "merged"}
    ]
    write_run([0.9], agent_hash="3333", seed=3)
    assert column("SELECT agent FROM leaderboard") == ["a [code 3333]", "a [merged]"]
    assert column("SELECT logged_agent FROM runs WHERE run_id = ?", tidied) == ["b"]


def test_on_an_empty_store_a_filter_leaves_the_papers_figures_and_nothing_to_export(cli):
    assert cli("query", "published", "--task", "Privacy_privacymeter", "--format", "json").json
    assert "No run matches" in cli("export", "out", "--task", "Privacy_privacymeter").err
