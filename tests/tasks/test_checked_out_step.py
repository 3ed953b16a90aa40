"""A checked-out step of a real task, with its real source, environment and data."""

import subprocess

from fmlbench import open_lab

from support import rows

CLASS = "aif360/algorithms/inprocessing/adversarial_debiasing.py"


def test_the_run_sh_of_a_step_of_fairness_gives_its_score(user_cache, cli, tmp_path):
    with open_lab("fairness", steps=1) as lab:
        shorter = lab.baseline.files[CLASS].replace("num_epochs=50", "num_epochs=10")
        # Without the adversary it is quick, and well above the floor of accuracy.
        plain = shorter.replace("debias=True", "debias=False")
        assert lab.step({CLASS: plain}).score not in (None, lab.baseline.score)
    assert cli("checkout", "latest", "fairness").status == 0

    printed = subprocess.check_output(["./run.sh"], cwd=tmp_path / "fairness", text=True)
    (step,) = rows("FROM steps")
    assert printed.splitlines() == [
        f"val  abs_average_odds_difference: {step['val_score']}",
        f"test abs_average_odds_difference: {step['test_score']}",
    ]
