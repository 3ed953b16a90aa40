"""Real official results, from a fork that measured its baselines anew."""

import csv
import json

import pytest
from pytest import approx

from support import column, rows, write_files

DOMAINBED = "Generalization_domainbed"
IMPROVEMENTS = "SELECT task, normalized_improvement FROM performance"


@pytest.fixture
def fork(shared):
    return shared / "reference/fork"


@pytest.fixture
def official(tmp_path):
    """A checkout with the baselines that the official one records for DomainBed."""
    files = {
        f"ml_tasks/{DOMAINBED}/baseline_results/{split}_info.json": json.dumps({"in_acc_mean": x})
        for split, x in {"val": 0.2791827403914845, "test": 0.2868250275498959}.items()
    }
    return write_files(tmp_path / "official", files)


def improvements():
    return {row["task"]: row["normalized_improvement"] for row in rows(IMPROVEMENTS)}


def test_another_baselines_test_score_is_not_taken_but_the_right_one_is(fork, official, cli):
    command = ("import", "fml", fork / "results", "--checkout", official)
    ran = cli(*command)
    assert f"validation baselines of {DOMAINBED} differ: 0.23932 in the run" in ran.err
    assert set(improvements().values()) == {None}

    ran = cli(*command, "--baselines", fork / "table_raw_performance.csv", "--replace")
    assert (ran.status, "differ" in ran.err) == (0, False)
    expected = {
        DOMAINBED: 0.4554,
        f"{DOMAINBED}_officehome": 0.0171,
        "Privacy_opacus": 0.0443,
        "Privacy_privacymeter": 0.5576,
    }
    assert improvements() == approx(expected, abs=5e-5)


def test_a_broken_constraint_is_a_violation_and_office_home_is_warned_of(fork, cli):
    assert "officehome has no object classes" in cli("import", "fml", fork / "results").err
    failed = "SELECT task || ' ' || s.status FROM steps AS s JOIN runs USING (run_id)"
    assert column(f"{failed} WHERE s.status <> 'ok' ORDER BY 1") == [
        f"{DOMAINBED} crashed",
        "Privacy_privacymeter violation",
    ]


@pytest.mark.parametrize("table", ["normalized_improvement", "raw_performance"])
def test_each_official_table_gives_the_official_figures(fork, cli, table):
    command = ("import", "scores", fork / f"table_{table}.csv")
    assert "give --name" in cli(*command).err
    assert cli(*command, "--name", "theirs").out == "8 added, 0 unchanged\n"
    _, *lines = csv.reader((fork / "table_normalized_improvement.csv").read_text().splitlines())
    expected = {task: float(figure) for task, figure in lines}
    assert column("SELECT mean_improvement FROM leaderboard") == [approx(expected.pop("MEAN"))]
    assert improvements() == approx(expected)


def test_the_raw_tables_unlearning_is_already_a_logarithm(cli, tmp_path):
    lines = [
        "task,metric,direction,baseline_test,raw_test",
        "Unlearning_open_unlearning,forget_quality_mean,lower,160,40",
        "mine,loss,lower,2,1",
    ]
    write_files(tmp_path, {"raw.csv": "\n".join(lines)})
    assert "range of mine is not known" in cli("import", "scores", "raw.csv", "--name", "a").err
    assert improvements() == {"Unlearning_open_unlearning": 0.75}


def test_a_score_column_goes_before_the_official_ones(cli, tmp_path):
    write_files(tmp_path, {"s.csv": "agent,task,raw_test,score\na,t,0.9,0.25\n"})
    cli("import", "scores", "s.csv")
    assert improvements() == {"t": 0.25}


@pytest.mark.parametrize(
    ("table", "said"),
    [
        ("task,score\nt,1", "no header row with the columns task, baseline_test"),
        ("task,baseline_test\nt,high", "line 2: the baseline_test 'high' is not a number"),
        ("task,baseline_test\nt,0,5", "Quote a decimal comma"),
        ("task,baseline_test\nt,0.5\nt,0.6", "line 3 gives t a second baseline"),
    ],
)
def test_a_bad_table_of_baselines_is_refused(fork, cli, tmp_path, store, table, said):
    write_files(tmp_path, {"b.csv": table})
    ran = cli("import", "fml", fork / "results", "--baselines", "b.csv")
    assert (ran.status, said in ran.err, store.exists()) == (2, True, False)


def test_a_baseline_outside_its_range_is_refused_and_a_missing_one_is_named(fork, cli, tmp_path):
    lines = ["task,baseline_test", "Privacy_privacymeter,0.818", "Privacy_opacus,58.7"]
    write_files(tmp_path, {"b.csv": "\n".join([*lines, f"{DOMAINBED.lower()},0.25"])})
    said = " ".join(cli("import", "fml", fork / "results", "--baselines", "b.csv").err.split())
    assert "gives Privacy_privacymeter the baseline 0.818, but" in said
    assert "gives Privacy_opacus the baseline 58.7, but" in said
    assert f"b.csv gives no baseline for {DOMAINBED}_officehome." in said
    assert column("SELECT baseline_test FROM runs ORDER BY task") == [0.25, None]


def test_the_row_of_means_is_no_task_in_any_letter_case(cli, tmp_path):
    write_files(tmp_path, {"s.csv": "task,normalized_improvement\nt,0.25\nMean,0.25\n"})
    cli("import", "scores", "s.csv", "--name", "a")
    assert improvements() == {"t": 0.25}


def test_a_users_own_sheet_may_have_a_task_called_mean(cli, tmp_path):
    write_files(tmp_path, {"s.csv": "task,score\nt,0.25\nmean,0.5\n"})
    cli("import", "scores", "s.csv", "--name", "a")
    assert improvements() == {"t": 0.25, "mean": 0.5}
