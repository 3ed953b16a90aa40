"""Tables at a smaller budget, and `budget_curve`."""

import random
from datetime import UTC, datetime, timedelta

import pytest
from pytest import approx
from studies import DEFAULTS, chained, write_log, write_run

import fmlbench
from fmlbench.events import ModelCalled, RunEnded, RunStarted, StepConfirmed, StepEnded, StepStarted
from fmlbench.store.layout import Store
from fmlbench.store.merge import add_log

from support import rows


def calls(steps, usd=1.0):
    used = {"input_tokens": 90, "output_tokens": 10, "cost_usd": usd}
    return [ModelCalled(step=step, **used) for step in range(1, steps + 1)]


def table(name, *columns, **options):
    found = fmlbench.query(name, **options).to_pylist()
    return [[row[column] for column in columns] for row in found]


def random_study(limit=None):
    """Seeded runs with crashes, ties and early ends. With a limit, they end after that step."""
    rng = random.Random(1)
    for agent, task, seed in ((a, t, s) for a in "ab" for t in "tu" for s in (0, 1)):
        scores = [
            rng.choice([None, (rng.randrange(8) / 8, rng.random()), (0.5, rng.random())])
            for _ in range(rng.randrange(2, 13))
        ][:limit]
        started = {"agent": agent, "task": task, "seed": seed, "steps_assigned": limit or 12}
        write_run(scores, 0.3, model="m", extra=calls(len(scores)), **started)


def test_a_cut_study_gives_the_tables_of_a_shorter_one(monkeypatch, tmp_path):
    figures = {
        "leaderboard": ["agent", "mean_improvement", "ci_high", "win_rate", "runs"],
        "performance": ["performance", "selected_step", "signed_improvement", "status"],
        "step_rates": ["steps_executed", "success_rate"],
        "cost": ["total_tokens", "cost_usd"],
        "search_dynamics": ["auc"],
    }
    random_study()
    whole = Store.open(None).folder
    monkeypatch.setenv("FMLBENCH_STORE", str(tmp_path / "short"))
    random_study(limit=3)
    for name, columns in figures.items():
        expected = [approx(row) for row in table(name, *columns)]
        assert table(name, *columns, store=whole, at_step=3) == expected
        assert table(name, *columns, store=whole) != expected
    for at in ({"at_cost": 3.5}, {"at_tokens": 300}, {"at_step": 5, "at_cost": 3}):
        assert table("cost", "cost_usd", store=whole, **at) == table("cost", "cost_usd")


def test_the_budget_curve_is_the_leaderboard_at_each_step():
    random_study()
    curve = rows("FROM budget_curve")
    for step in (0, 1, 3, 5):
        at_step = dict(table("leaderboard", "agent", "mean_improvement", at_step=step))
        assert {r["agent"]: r["improvement"] for r in curve if r["step"] == step} == approx(at_step)
    spent = table("cost", "cost_usd", agent="a", at_step=3)
    assert curve[3]["cost_usd"] == approx(sum(usd for (usd,) in spent) / 4)


def test_at_time_keeps_the_steps_that_had_ended():
    events, minutes = [RunStarted(**DEFAULTS)], [0]
    for step, minute in enumerate([0, 10, 50, 70]):
        ended = StepEnded(step=step, status="ok", val_score=step / 10, test_score=step / 10)
        events += [StepStarted(step=step), ended]
        minutes += [minute] * 2
    times = [datetime(2026, 1, 1, tzinfo=UTC) + timedelta(minutes=m) for m in [*minutes, 70]]
    add_log(Store.open(None), chained("timed", [*events, RunEnded(status="finished")], times))
    assert table("performance", "selected_test", at_time="1h") == [[0.2]]
    assert table("cost", "seconds", at_time=3600) == [[3000]]


def test_an_unfinished_run_counts_at_a_budget_that_it_has_reached():
    write_run([0.1, 0.2], status="interrupted", steps_assigned=9)
    assert table("leaderboard", "mean_improvement", "stopped", at_step=2) == [[0.2, 0]]
    assert table("leaderboard", "mean_improvement", "stopped", at_step=3) == [[None, 1]]
    write_run([0.1, 0.3], steps_assigned=9)
    assert table("leaderboard", "mean_improvement", at_step=2) == [[0.3]]  # as with no limit


@pytest.mark.parametrize("own_log", [True, False])
def test_a_confirmation_holds_only_while_its_step_is_selected(own_log):
    scores = {"test_score": 0.25, "baseline_test_score": 0.0, "val_score": 0.25}
    confirmed = {"step": 2, "confirm_seeds": 1, "seed": 9, "status": "ok"} | scores
    run = write_run([0.1, 0.5, 0.2], extra=[StepConfirmed(**confirmed)] if own_log else [])
    if not own_log:
        write_log(StepConfirmed(about_run=run, **confirmed))
    names = ("confirmed_improvement", "ranked_by")
    assert table("leaderboard", *names, at_step=2) == [[0.25, "confirmed_improvement"]]
    assert table("leaderboard", *names, at_step=1) == [[None, "mean_improvement"]]


def test_a_board_at_a_smaller_budget_says_how_it_is_ranked_and_how_to_confirm_it():
    confirmed = {"confirm_seeds": 1, "seed": 9, "status": "ok", "baseline_test_score": 0.0}
    for agent, step, scores in [("early", 1, [0.5, 0.1]), ("late", 2, [0.1, 0.5])]:
        write_run(
            scores, agent=agent, extra=[StepConfirmed(step=step, test_score=0.2, **confirmed)]
        )
    (early,), (late,) = table("leaderboard", "note", at_step=1)
    assert "ranked by mean_improvement" in early
    assert ("confirm RUN --step N" in late, "confirm --all" in late) == (True, False)


def test_a_step_that_was_never_tested_is_not_taken_for_the_baseline():
    write_run([(0.2, None), (0.5, 0.5)])
    ((figure, note),) = table("leaderboard", "mean_improvement", "note", at_step=1)
    assert (figure, "never tested" in note) == (None, True)
    assert table("budget_curve", "improvement", "val_improvement") == [
        [0, 0],
        [None, 0.2],
        [0.5] * 2,
    ]


@pytest.mark.parametrize(
    ("run", "option", "message"),
    [
        ({"extra": calls(2, usd=None)}, ["--at-cost", 1], "has no price for each step"),
        ({"extra": calls(3)[2:]}, ["--at-cost", 0.5], "has no price for each step"),
        ({}, ["--at-cost", 1], "No run has a price"),
        ({"origin": "fml:x"}, ["--at-tokens", 1], "has no token count"),
        ({"origin": "fml:x"}, ["--at-time", "0"], "has no time"),
        ({"origin": "scores:x.csv"}, ["--at-step", 1], "only a final score"),
        ({}, ["--at-time", "soon"], "--at-time takes a duration"),
        ({}, ["--at-step", -1], "--at-step takes a whole number"),
        ({}, ["--at-cost", "nan"], "--at-cost takes a number"),
    ],
)
def test_a_budget_that_cannot_be_applied_is_one_clear_error(cli, run, option, message):
    write_run([0.1, 0.2], **run)
    failed = cli("sql", "FROM leaderboard", *option)
    assert (failed.status, failed.out, failed.err.count("\n")) == (2, "", 1)
    assert message in failed.err


def test_measures_of_code_and_the_report_can_be_had_at_a_budget(cli, tmp_path):
    write_run([0.1, 0.2, 0.3], code=["f(0)\n", "f(1)\n", "f(2)\n", "g(h(x))\n"])
    (whole,), (cut,) = (
        table("substantive_diversity", "substantive_diversity", at_step=n)[0] for n in (3, 2)
    )
    assert cut < 0.1 < whole
    assert cli("report", "report.html", "--no-diversity", "--at-step", 2).status == 0
    page = (tmp_path / "report.html").read_text()
    assert "as it stood at 2 steps" in page
    assert cli("verify").out.split()[-1] in page
