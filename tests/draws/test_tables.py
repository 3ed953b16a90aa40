"""Tables keep draws apart, or say that they do not."""

import pytest
from studies import write_log, write_run

import fmlbench
from fmlbench.errors import InputError
from fmlbench.events import RunPlanned, StepConfirmed

from support import column, rows


def table(name, *columns, **filters):
    return [tuple(map(row.get, columns)) for row in fmlbench.query(name, **filters).to_pylist()]


def test_entries_that_met_different_secrets_are_marked():
    for seed in (0, 1):
        write_run([0.3], agent="a", seed=seed, draw=10 + seed, secret_id="aaaa")
        write_run([0.2], agent="b", seed=seed, draw=10 + seed, secret_id="aaaa")
    assert table("leaderboard", "marks") == [(None,)] * 2
    assert "draws" not in table("compare", "note")[0][0]

    write_run([0.1], agent="c", draw=20, secret_id="cccc")
    assert table("leaderboard", "marks") == [("draws differ",)] * 3
    mixing = [pair for *pair, note in table("compare", "agent", "other", "note") if "draws" in note]
    assert sorted(mixing) == [["a", "c"], ["b", "c"]]
    assert all("mix draws" in note for (note,) in table("best_of_rounds", "note"))
    assert table("leaderboard", "agent", "marks", draw="secret-aaaa") == [("a", None), ("b", None)]


def test_a_trial_on_another_draw_marks_only_itself():
    for agent in "ab":
        write_run([0.3], agent=agent, draw=0)
        write_run([0.3], agent=agent, task="plain")
    write_run([0.1], agent="trial", draw=5)
    assert column("SELECT marks FROM leaderboard") == [None, None, "incomplete, draws differ"]


def test_a_seed_on_another_draw_is_no_repeat_and_is_not_pooled_in_silence():
    for score, draw in [(0.2, 0), (0.4, 5), (0.9, 5)]:
        write_run([score], draw=draw)
    write_run([0.6], task="plain")
    assert column("SELECT state FROM entries WHERE task = 't'") == [*["finished"] * 2, "repeated"]
    assert table("leaderboard", "runs", "marks") == [(3, "incomplete, draws pooled")]
    assert table("task_results", "draws", "test_mean") == [(None, 0.6), ("0", 0.2), ("5", 0.4)]
    assert table("leaderboard", "mean_improvement", "marks", draw=5) == [(0.5, None)]
    with pytest.raises(InputError, match="No run has the draw 'secret'"):
        fmlbench.query("leaderboard", draw="secret")


def test_the_noise_floor_of_a_fixed_draw_leaves_other_draws_out():
    scores = {"status": "ok", "baseline_val_score": 0.9, "baseline_test_score": 0.9}
    fresh = [StepConfirmed(step=1, confirm_seeds=1, seed=99, draw=77, **scores)]
    write_run([0.5], baseline=0.1, draw=0, extra=fresh)
    write_run([0.5], baseline=0.3, draw=8, secret_id="aaaa", extra=fresh)
    floors = table("noise_floor", "draws", "seeds", "baseline_mean")
    assert floors == [("0", 1, 0.1), ("secret-aaaa", 2, pytest.approx(0.6))]


def test_a_planned_run_is_missing_until_it_is_made_on_its_draw():
    cell = {"task": "t", "agent": "a", "profile": "small", "feedback": "val", "seed": 0}
    write_log(RunPlanned(**cell, draw=5))
    write_run([0.5], draw=0)
    assert column("SELECT state FROM plan") == ["missing"]
    run_id = write_run([0.5], draw=5)
    assert rows("SELECT run_id, repeats FROM plan") == [{"run_id": run_id, "repeats": 0}]
