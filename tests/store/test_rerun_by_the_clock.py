"""`verify --rerun` holds code with a budget of CPU time to its noise."""

from support import scripted_run, write_task


def test_a_timed_task_is_held_to_the_spread_of_several_runs(tmp_path, cli):
    # The scores come from a file, so that the test decides how they vary.
    scores = tmp_path / "scores"
    noisy = f"""
import pathlib
path = pathlib.Path({str(scores)!r})
first, *rest = path.read_text().split()
path.write_text(" ".join(rest))
VAL = TEST = float(first)
"""

    def rerun(upcoming):
        scores.write_text(upcoming)
        ran = cli("verify", "--rerun", "latest", "--sandbox", "none")
        assert scores.read_text() == ""
        return ran

    scores.write_text("0.93")
    task = write_task(tmp_path / "toy", stage="cpu_seconds = 9")
    scripted_run(task, [{"model.py": noisy}], sandbox="none")
    assert rerun("0.93").status == 0
    within = rerun("0.91 0.92 0.90 0.915 0.905")
    assert (within.status, "its noise allows 0.870127 to 0.949873" in within.out) == (0, True)
    beyond = rerun("0.81 0.82 0.80 0.815 0.805")
    assert (beyond.status, "did not repeat" in beyond.err) == (1, True)
