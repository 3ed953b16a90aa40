"""Confirmed improvement: at the end of a run, by `confirm --all`, and in the tables."""

import signal

import pytest
from pytest import approx
from studies import write_log, write_run
from sweep.grids import write_sweep

import fmlbench
from fmlbench.events import StepConfirmed

from model_server import shell_task
from support import column, journal_events, rows, scripted_run, start, wait_until, write_files

# The score is VAL thousandths, and up to 99 more by the seed. A gain of 100 is therefore 0.1.
TRAIN = '. ./model.py\necho "$((VAL + FMLBENCH_SEED % 100))e-3" > "$FMLBENCH_OUT/val"\n'
BETTER = {"model.py": "VAL=600\n"}
AGENT = """\
import os
DEFAULTS = {"code": "VAL=600"}

def search(lab):
    lab.step({"model.py": lab.params["code"]})
    if os.path.exists("fail"):
        raise ValueError("the agent's own fault")
    if lab.steps_left == 1:
        lab.step({"model.py": "VAL=700"})
"""
CONFIRMED = "SELECT confirmed_improvement FROM performance ORDER BY task, entry, seed"
BARE = {"sandbox": "none"}


def seeded_task(folder, train=TRAIN):
    return shell_task(folder, files={"repo/model.py": "VAL=500\n", "repo/train.sh": train})


@pytest.fixture
def task(tmp_path):
    write_files(tmp_path, {"mine.py": AGENT})
    return seeded_task(tmp_path / "toy")


def test_a_run_of_20_steps_confirms_unless_it_is_a_loop_of_ones_own(task, cli):
    for seed, steps in enumerate([19, 20]):
        ran = cli("run", task, "mine.py", "--steps", steps, "--seed", seed, "--sandbox", "none")
        assert ("confirmed_improvement" in ran.out) == (steps == 20)
    assert cli("show", "latest").out.partition("on fresh seeds")[2].count("0.6") >= 3
    scripted_run(task, [BETTER], steps=20, seed=2, **BARE)
    assert column("SELECT confirmed_improvement FROM performance ORDER BY seed") == [
        None,
        approx(0.1),
        None,
    ]
    assert column("SELECT count(DISTINCT seed) FROM confirmations WHERE seed > 1000") == [3]


def test_a_run_that_is_killed_while_confirming_measures_only_the_rest(tmp_path, store, cli):
    # The fifth evaluation is the baseline on the second fresh seed.
    calls, hold = tmp_path / "calls", tmp_path / "hold"
    waits = f"echo >> {calls}\nwhile [ -e {hold} -a $(wc -l < {calls}) = 5 ]; do sleep 0.1; done\n"
    task = seeded_task(tmp_path / "toy", waits + TRAIN)
    write_files(tmp_path, {"mine.py": AGENT, "hold": "", "calls": ""})
    running = start("run", task, "mine.py", "--steps", 1, "--confirm", 3, "--sandbox", "none")
    wait_until(lambda: len(calls.read_text()) == 5)
    running.send_signal(signal.SIGKILL)
    hold.unlink()
    running.communicate()
    assert [event["type"] for event in journal_events(store)].count("step_confirmed") == 1
    assert rows("SELECT confirmed_improvement, note FROM confirmed") == [
        {"confirmed_improvement": None, "note": "only 1 of 3 seeds so far"}
    ]
    assert cli("resume", "latest").status == 0
    assert (column(CONFIRMED), len(calls.read_text())) == ([approx(0.1)], 5 + 4)


def test_an_agent_that_raises_is_confirmed_at_its_best_step_and_again_once_resumed(task, cli):
    (fail := task.parent / "fail").touch()
    ran = cli("run", task, "mine.py", "--steps", 2, "--confirm", 2, "--sandbox", "none")
    assert (ran.status, "own fault" in ran.err) == (1, True)
    assert column("SELECT confirmed_improvement FROM leaderboard") == [approx(0.1)]
    fail.unlink()
    assert cli("resume", "latest").status == 0
    assert column("SELECT confirmed_improvement FROM leaderboard") == [approx(0.2)]


def test_shards_and_later_confirmations_travel_in_exports(task, tmp_path, cli):
    study = write_sweep(tmp_path, {"mine.py": AGENT}, steps=1, rounds=2, confirm=2)
    for shard in (1, 2):
        assert cli("sweep", study, "--shard", f"{shard}/2", "--store", f"s{shard}").status == 0
    scripted_run(task, [{"model.py": "VAL=450"}], agent="worse", store="s2", **BARE)
    assert cli("confirm", "--all", "--seeds", 2, "--store", "s2").status == 0
    for shard in (1, 2):
        assert cli("export", f"e{shard}", "--no-transcripts", "--store", f"s{shard}").status == 0
        assert cli("import", "fmlbench", f"e{shard}").status == 0
    assert column(CONFIRMED) == approx([0.1, 0.1, -0.05])
    assert column("SELECT DISTINCT ranked_by FROM leaderboard") == ["confirmed_improvement"]
    # Runs with one seed share their fresh seeds, and other rounds have their own.
    assert column("SELECT count(*) FROM confirmations GROUP BY seed ORDER BY 1") == [1, 1, 2, 2]


def test_a_crash_on_a_fresh_seed_and_a_run_with_no_valid_step_show_no_gain(task):
    fragile = {"model.py": "VAL=900\n[ $FMLBENCH_SEED = 0 ] || exit 1"}
    scripted_run(task, [fragile], agent="fragile", confirm=2, **BARE)
    scripted_run(task, [{"model.py": "exit 1"}], agent="idle", confirm=2, **BARE)
    crashed, idle = rows("FROM leaderboard ORDER BY agent")
    assert crashed["mean_improvement"] == approx(0.4)
    assert crashed["confirmed_improvement"] <= 0 == idle["confirmed_improvement"]
    assert "failed on fresh seeds" in crashed["marks"]


@pytest.mark.parametrize(
    ("pairs", "expected", "failed", "note"),
    [
        ([(0.2, 0.1), (0.4, 0.1), (0.3, 0.4)], -0.1, 0, None),
        (
            [(0.2, 0.9), (0.3, 0.8), (0.4, None)],
            (0.7 + 0.5 - 0.2) / 3,
            1,
            "the step failed on 1 of 3",
        ),
        ([(0.2, 0.1), (0.3, 0.2), (0.4, None)], -0.5 / 3, 1, "the step failed on 1 of 3"),
        ([(0.2, None), (0.3, None), (0.4, None)], -0.1, 3, "the step failed on 3 of 3"),
        ([(0.2, 0.3), (0.3, 0.6), (None, 0.9)], 0.2, 0, "the baseline failed on 1 of 3"),
        ([(0.2, 0.3), (0.3, 0.6)], None, 0, "only 2 of 3"),
    ],
)
def test_each_step_has_one_row_which_trying_again_does_not_change(pairs, expected, failed, note):
    def scored(seed, base, own, seeds=3):
        scores = {"baseline_test_score": base, "test_score": own}
        about = {"about_run": run, "step": 1, "confirm_seeds": seeds, "status": "ok"}
        return StepConfirmed(seed=seed, **about, **scores)

    run = write_run([0.5])
    write_log(*(scored(seed, *pair) for seed, pair in enumerate(pairs)))
    write_log(scored(0, 0, 1), scored(7, 0, 1, seeds=8))
    (row,) = rows("FROM confirmed")
    assert (row["run_id"], row["step"], row["seeds"]) == (run, 1, len(pairs))
    assert (row["confirmed_improvement"], row["seeds_failed"]) == (approx(expected), failed)
    assert row["note"].startswith(note) if note else row["note"] is None


def test_confirm_all_takes_the_filters_and_measures_nothing_twice(task, cli):
    scripted_run(task, [BETTER], agent="a", **BARE)
    with pytest.raises(ValueError), fmlbench.open_lab(task, agent="b", **BARE) as lab:
        lab.step(BETTER)
        raise ValueError
    with pytest.raises(KeyboardInterrupt), fmlbench.open_lab(task, agent="c", **BARE) as lab:
        raise KeyboardInterrupt

    def confirmed(*filters):
        options = ["--seeds", 2, "--sandbox", "none", "--format", "json"]
        found = cli("confirm", "--all", *filters, *options).json
        return [(row["agent"], row["confirmed_improvement"], row["seeds"]) for row in found]

    assert confirmed("--task", "toy", "--agent", "a") == [("a", approx(0.1), 2)]
    assert confirmed() == [("b", approx(0.1), 2)]
    assert confirmed() == []
    assert len(rows("FROM confirmations")) == 4


def test_a_run_whose_task_is_gone_is_named_and_stops_no_other(task, tmp_path, cli):
    lost = scripted_run(task, [BETTER], **BARE).run_id
    scripted_run(seeded_task(tmp_path / "zoo"), [BETTER], **BARE)
    moved = task.rename(tmp_path / "moved")
    command = ["confirm", "--all", "--seeds", 2, "--sandbox", "none"]
    ran = cli(*command)
    assert (ran.status, "could not be confirmed" in ran.out) == (1, True)
    assert f"Run {lost} cannot be confirmed" in ran.err and "--task-dir" in ran.err
    assert column(CONFIRMED) == [None, approx(0.1)]
    (row,) = rows("FROM leaderboard")
    assert (row["ranked_by"], "1 run not confirmed" in row["note"]) == ("mean_improvement", True)
    assert cli(*command, "--task-dir", moved).status == 0
    assert column("SELECT ranked_by FROM leaderboard") == ["confirmed_improvement"]
    assert "Confirmed: " in cli("confirm", lost, "--seeds", 2, "--task", moved).out


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([], "either one run"),
        (["latest", "--all"], "either one run"),
        (["--all", "--step", 1], "name one run"),
        (["latest", "--agent", "a"], "with --all"),
        (["--all", "--agent", "b"], "No run has the agent 'b'"),
        (["--all", "--task-dir", "toy"], "none of these runs"),
    ],
)
def test_confirm_refuses_options_that_do_not_go_together(task, cli, arguments, said):
    write_run([0.5])
    ran = cli("confirm", *arguments)
    assert (ran.status, said in ran.err) == (2, True), ran.err
