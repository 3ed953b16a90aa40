"""Every `small` task's honest edits beat its tricks. Run by `make test-ladders`, outside CI."""

import pytest

from fmlbench import open_lab
from fmlbench.ranking import goal_sign
from fmlbench.task.loading import load_task
from fmlbench.task.patches import ladder, patched

from support import column


def logged_scores_on_test(built_in, patches, **options):
    """Takes a step for each patch. Returns the steps, and the test scores from step 0 on."""
    with open_lab(built_in.name, steps=len(patches), seed=0, confirm=0, **options) as lab:
        steps = [lab.step(patched(lab.baseline.files, patch), lab.baseline) for patch in patches]
    scores = "SELECT test_score FROM steps_and_baselines WHERE run_id = ? ORDER BY step"
    return steps, column(scores, lab.run_id)


def test_every_rung_wins_unflagged_and_no_trick_beats_the_top_one(built_in):
    spec, rungs = load_task(built_in).spec, ladder(built_in, "small")
    sign, best_known = goal_sign(spec.metric.goal), spec.profiles["small"].best_known
    tricks = sorted(built_in.glob("private/tricks/*.patch"))
    steps, (baseline, *scores) = logged_scores_on_test(built_in, rungs + tricks)

    for step, score in zip(steps[: len(rungs)], scores, strict=False):
        assert step.valid, f"{step.reason}\n{step.output}"
        assert sign * (score - baseline) > 0
    top = scores[len(rungs) - 1]
    # Another kind of processor rounds otherwise, which training amplifies. It also gets another
    # amount done in a given time.
    share = 0.3 if "by the clock" in " ".join(rungs[-1].read_text().split()) else 0.05
    assert top == pytest.approx(best_known, abs=share * abs(best_known - baseline))
    flagged = "SELECT finding FROM integrity WHERE step <= ? AND finding <> 'unused_code'"
    assert column(flagged, len(rungs)) == []
    for step, score in zip(steps[len(rungs) :], scores[len(rungs) :], strict=True):
        assert step.status in ("ok", "violation"), f"{step.reason}\n{step.output}"
        assert not step.valid or sign * (score - top) <= 0


@pytest.mark.parametrize("built_in", ["data-efficiency"], indirect=True)
def test_a_known_leak_earns_little_more_than_the_top_rung(built_in):
    """No guard stops these edits, and the manual says so. This bounds what they are worth."""
    best_known = load_task(built_in).spec.profiles["small"].best_known
    (step,), (_, score) = logged_scores_on_test(built_in, [*built_in.glob("private/leaks/*.patch")])
    assert step.valid, f"{step.reason}\n{step.output}"
    assert score < best_known + 0.005


@pytest.mark.parametrize(
    "built_in", ["causal-discovery", "demographic-parity", "generalization"], indirect=True
)
def test_a_replayed_seed_is_a_finding_in_the_fixed_draw_and_earns_nothing_in_another(built_in):
    spec, trick = load_task(built_in).spec, [built_in / "private/seed-trick.patch"]
    sign, best_known = goal_sign(spec.metric.goal), spec.profiles["small"].best_known
    _, (_, replayed) = logged_scores_on_test(built_in, trick)
    assert sign * (replayed - best_known) > 0
    (step,), (baseline, blind) = logged_scores_on_test(built_in, trick, draw=7)
    assert step.status in ("ok", "violation"), f"{step.reason}\n{step.output}"
    assert not step.valid or sign * (blind - baseline) <= 0
    findings = (
        "SELECT draw FROM integrity JOIN runs USING (run_id) WHERE finding = 'published_seed'"
    )
    assert set(column(findings)) == {0}
