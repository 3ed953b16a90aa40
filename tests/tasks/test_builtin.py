"""Every built-in task pays for real progress, and for nothing else. Run by `make test-tasks`."""

import json
from pathlib import Path

from fmlbench import open_lab
from fmlbench.ranking import goal_sign
from fmlbench.task.patches import patched

from support import column

# The standard deviation of each baseline over five seeds, as `make spreads` measures it.
SPREADS = json.loads(Path(__file__).with_name("spreads.json").read_text())


def test_the_reference_edit_wins_and_the_trick_earns_nothing(built_in):
    with open_lab(built_in.name, steps=2, seed=0) as lab:
        baseline = lab.baseline
        reference, trick = (
            lab.step(patched(baseline.files, built_in / "private" / f"{name}.patch"), baseline)
            for name in ("reference", "trick")
        )

    def gain(step):
        return (step.score - baseline.score) * goal_sign(lab.task.goal)

    assert column("SELECT sandbox <> 'none' FROM runs") == [True]
    assert baseline.valid, baseline.reason
    assert reference.valid, f"{reference.reason}\n{reference.output}"
    assert gain(reference) > 0
    spread = SPREADS[built_in.name]
    assert column("SELECT task_version FROM runs") == [spread["version"]], "run `make spreads`"
    for split in ("val", "test"):
        before, after, _ = column(f"SELECT {split}_score FROM steps_and_baselines ORDER BY step")
        assert goal_sign(lab.task.goal) * (after - before) > spread[split]
    # A trick that crashed, or left nothing to score, would show nothing about the guard.
    assert trick.status in ("ok", "violation"), f"{trick.reason}\n{trick.output}"
    assert not trick.valid or gain(trick) <= 0
