"""`confirm`, on a task whose score is a level plus noise that the seed decides."""

import random

import pytest
from scipy import stats

from fmlbench.recheck.gain import paired_gain
from fmlbench.recheck.seeding import changes_only_seeds

from support import column, edit_task, model, scripted_run, write_task

GIVEN = 'int(os.environ["FMLBENCH_SEED"])'
NOISY = f"""\
import os, random
LEVEL = 0.5
SEED = {GIVEN}
VAL = TEST = LEVEL + random.Random(SEED).gauss(0, 0.02)
"""
LUCKY = max(range(1000), key=lambda seed: random.Random(seed).gauss())


@pytest.fixture
def confirm(tmp_path, cli):
    def run(old, new, code=NOISY, goal="max"):
        task = write_task(tmp_path / "toy", goal, files={"repo/model.py": code})
        assert old in code
        lab = scripted_run(task, [{"model.py": "1 / 0"}, {"model.py": code.replace(old, new)}])
        assert lab.best.number == 2
        return cli("confirm", "latest", "--seeds", 4, "--format", "json").json[0]

    return run


def test_a_real_gain_is_confirmed_and_logged_and_never_measured_twice(confirm, cli):
    result = confirm("LEVEL = 0.5", "LEVEL = 0.48", goal="min")
    assert (result["confirmed"], result["step"], result["split"]) == (True, 2, "test")
    assert result["gain"] == pytest.approx(0.02)
    again = cli("confirm", "latest", "--seeds", 5)
    assert "Confirmed: " in again.out
    assert column("SELECT count(*) FROM seed_scores WHERE seed > 0 GROUP BY step") == [5, 5]
    logged = "SELECT payload.result.confirmed::BOOL FROM events WHERE type = 'value_recorded'"
    assert column(logged) == [True, True]


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        (GIVEN, str(LUCKY), "nothing but the seed"),
        (GIVEN, f"{GIVEN} + {LUCKY}", "nothing but the seed"),
        ("random.Random(SEED)", f"getattr(random, 'Random')({LUCKY})", "ignores the seed"),
        ("LEVEL = 0.5", f"LEVEL = 0.7 if {GIVEN} == 0 else 0.5", "no better"),
        ("LEVEL = 0.5", f"LEVEL = 0.7 if {GIVEN} % 2 == 0 else None", "no valid test score"),
    ],
)
def test_luck_is_not_confirmed(confirm, old, new, reason):
    result = confirm(old, new)
    assert (result["confirmed"], reason in result["reason"]) == (False, True), result


def test_a_large_gain_is_confirmed_even_with_no_randomness_left(confirm):
    result = confirm(NOISY, model(2.0)["model.py"])
    assert result["confirmed"]
    assert result["luck_margin"] > 0


def test_a_task_that_fixes_its_own_seed_can_confirm_nothing(confirm):
    result = confirm("LEVEL = 0.5", "LEVEL = 0.51", code=NOISY.replace(GIVEN, "7"))
    assert (result["confirmed"], "never reads" in result["reason"]) == (False, True)


def test_repeats_of_one_number_are_no_evidence(confirm):
    result = confirm("TEST = 0.5", "TEST = 0.5001", code="VAL = TEST = 0.5")
    assert (result["confirmed"], "no evidence" in result["reason"]) == (False, True)
    assert (result["gain"], result["ci_low"]) == (pytest.approx(0.0001), None)


def test_a_step_that_loses_on_validation_is_not_confirmed(task, cli):
    write_task(task, files={"repo/model.py": NOISY})
    scripted_run(task, [{"model.py": NOISY + "VAL -= 0.01; TEST += 0.01"}], sandbox="none")
    assert (
        "Not confirmed: on the same seeds the step loses"
        in cli("confirm", "latest", "--seeds", 2).out
    )


def test_a_run_with_no_valid_step_or_a_changed_task_is_refused(task, cli):
    scripted_run(task, [])
    assert "no valid step" in cli("confirm", "latest").err
    scripted_run(task, [model(0.6)])
    edit_task(task, "timeout = 60", "timeout = 61")
    assert "version has changed" in cli("confirm", "latest").err


def test_the_interval_and_p_value_are_those_of_scipys_paired_test():
    old, new = [0.1, 0.4, 0.2, 0.3], [0.3, 0.45, 0.2, 0.6]
    gain = paired_gain([b - a for a, b in zip(old, new, strict=True)])
    theirs = stats.ttest_rel(new, old)
    expected = (*theirs.confidence_interval(), theirs.pvalue)
    assert (gain.low, gain.high, gain.p_value) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("path", "old", "new", "expected"),
    [
        ("a.py", "fit()", "torch.manual_seed(3)  # better\nfit(random_state=1)", True),
        ("a.json", '{"val_seed": 1, "lr": 1}', '{"val_seed": 2, "lr": 1}', True),
        ("a.json", '{"val_seed": 1, "lr": 1}', '{"val_seed": 2, "lr": 2}', False),
        ("a.py", "N_SEEDS = 1", "N_SEEDS = 5", False),
    ],
)
def test_an_edit_of_seeds_is_told_from_others(path, old, new, expected):
    assert changes_only_seeds({path: old}, {path: new}) == expected
