"""Scores a step and its baseline on seeds, and draws, that the search never met."""

from dataclasses import replace

from fmlbench.diffs import Files
from fmlbench.digests import digest
from fmlbench.evaluation.baseline import baseline_ending
from fmlbench.evaluation.evaluator import Announce, EvalConfig, EvalRequest, unannounced
from fmlbench.evaluation.reseeding import reseeded
from fmlbench.evaluation.stages import evaluate_once
from fmlbench.events import StepConfirmed
from fmlbench.task.draws import Draw
from fmlbench.task.prepared import PreparedTask
from fmlbench.terminal import one_line


def fresh_seeds(task_version: str, profile: str, run_seed: int, count: int) -> list[int]:
    """Return a run's fresh seeds. Asking for more extends the list.

    They do not depend on the agent, so the runs of one round share their baselines. Each round has
    its own, so rounds stay independent. No agent or stage is told the task's version.
    """
    hashes = (digest(["fresh seed", task_version, profile, run_seed, n]) for n in range(count))
    # Above the seeds that people type, and with room below 2**31 for code that adds to one.
    return [int(each, 16) % 2**30 + 2**20 for each in hashes]


def score_on_seed(
    task: PreparedTask,
    config: EvalConfig,
    draw: Draw,
    step: int,
    files: Files,
    seed: int,
    count: int,
    announce: Announce = unannounced,
) -> StepConfirmed:
    """Run the step and, unless the cache has it, the baseline on one of `count` fresh seeds.

    `draw` is the run's own. If the task has draws, the seed has a fresh one that follows from it.
    """
    config = replace(config, seed=seed)
    if fresh_draw := draw.fresh(seed):
        task = task.on_draw(fresh_draw)
    baseline_files, step_files = reseeded(task.editable_files, files, seed)
    with announce(step, "the baseline on a fresh seed"):
        baseline = baseline_ending(task, config, baseline_files)
    outcome = evaluate_once(task, config, EvalRequest(step, step_files, announce=announce))
    ended = outcome.ended(step, step_files)
    reasons = []
    if baseline.reason:
        reasons.append(f"the baseline: {baseline.reason}")
    if ended.reason or (ended.test_score is None and baseline.test_score is not None):
        varied = "" if step_files == files else " (with its own seeds varied)"
        reasons.append(f"the step{varied}: {ended.reason or outcome.test.reason}")
    return StepConfirmed(
        confirm_seeds=count,
        seed=seed,
        draw=fresh_draw,
        reason="; ".join(reasons) or None,
        baseline_val_score=baseline.val_score,
        baseline_test_score=baseline.test_score,
        **ended.model_dump(include={"step", "status", "val_score", "test_score", "seconds"}),
    )


def no_valid_step(seed: int, count: int) -> StepConfirmed:
    """Return the event for a run whose result is its baseline, so that nothing needs to run."""
    reason = "the run has no valid step"
    return StepConfirmed(step=0, confirm_seeds=count, seed=seed, status="no_result", reason=reason)


def describe(scored: StepConfirmed) -> str:
    """Say in one line how the step and the baseline did."""
    if scored.reason:
        return f"no score for {one_line(scored.reason, 160)}"
    if scored.baseline_test_score is None:
        return f"val {scored.val_score:.4g}, and the baseline {scored.baseline_val_score:.4g}"
    return f"test {scored.test_score:.4g}, and the baseline {scored.baseline_test_score:.4g}"
