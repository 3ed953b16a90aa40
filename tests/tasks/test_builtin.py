"""Every built-in task pays for real progress, and for nothing else. Run by `make test-tasks`."""

from fmlbench import open_lab
from fmlbench.task.patches import patched

from support import column


def test_the_reference_edit_wins_and_the_trick_earns_nothing(built_in):
    with open_lab(built_in.name, steps=2, seed=0) as lab:
        baseline = lab.baseline
        reference, trick = (
            lab.step(patched(baseline.files, built_in / "private" / f"{name}.patch"), baseline)
            for name in ("reference", "trick")
        )

    def gain(step):
        return (step.score - baseline.score) * (1 if lab.task.goal == "max" else -1)

    assert column("SELECT sandbox <> 'none' FROM runs") == [True]
    assert baseline.valid, baseline.reason
    assert reference.valid, f"{reference.reason}\n{reference.output}"
    assert gain(reference) > 0
    # A trick that crashed, or left nothing to score, would show nothing about the guard.
    assert trick.status in ("ok", "violation"), f"{trick.reason}\n{trick.output}"
    assert not trick.valid or gain(trick) <= 0
