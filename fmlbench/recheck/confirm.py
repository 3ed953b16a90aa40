"""A run's selected step against its baseline, on seeds that neither has met."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean

from fmlbench.errors import InputError
from fmlbench.evaluation.reseeding import has_new_seeds
from fmlbench.events import SeedMeasured, Split, StepConfirmed, ValueRecorded
from fmlbench.execution.interrupts import termination_as_interrupt
from fmlbench.places import StrPath
from fmlbench.ranking import goal_sign
from fmlbench.recheck.confirmations import Scores, logged_scores, on_fresh_seeds
from fmlbench.recheck.gain import Gain, is_constant, is_frozen, luck_margin, paired_gain
from fmlbench.recheck.logged_step import RunnableStep, StoredRun
from fmlbench.recheck.seeding import changes_only_seeds, has_own_seed
from fmlbench.recheck.seeds import logged_seeds
from fmlbench.store.layout import Store
from fmlbench.store.notes import own_log
from fmlbench.store.views import open_views
from fmlbench.task.prepared import PreparedTask
from fmlbench.terminal import note

_REPEATS = "no score varies with the seed, and repeats of one number are no evidence"


@dataclass(frozen=True)
class Confirmation:
    """The verdict on one step, with the figures behind it."""

    run_id: str
    step: int
    split: Split
    seeds: int  # on which both have a score
    confirmed: bool
    reason: str
    baseline: float | None = None
    candidate: float | None = None
    gain: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    p_value: float | None = None
    luck_margin: float | None = None


def confirm_run(
    store: Store, run_id: str, seeds: int, step: int | None, task: StrPath | None, sandbox: str
) -> Confirmation:
    """Score a step, by default the selected one, and the baseline on fresh seeds. Judge the gain.

    The scores go into a log of their own, and those that the store has are not measured again.
    """
    run = StoredRun.read(store, run_id)
    valid = [number for number, score in run.val_scores.items() if number and score is not None]
    if (number := step or run.selected_step) is None or number not in valid:
        which = "" if step is None else f" {step}"
        raise InputError(
            f"Run {run_id} has no valid step{which}, so there is no gain to confirm. "
            f"See `fmlbench show {run_id}`."
        )
    chosen = run.prepare(number, task, sandbox)
    with open_views(store, [run_id]) as db:
        known = logged_scores(db).get((run_id, number), Scores())
    in_seed_scores = {(each.step, each.seed) for each in logged_seeds(store, chosen.task, run_id)}
    note(f"Confirming step {number} of run {run_id} on {seeds} fresh seeds ...")
    scored = []
    with termination_as_interrupt(), own_log(store) as journal:
        for pair in on_fresh_seeds(run, chosen, seeds, known, journal):
            scored.append(pair)
            for each in _as_seed_scores(run_id, chosen.task, pair):
                if (each.step, each.seed) not in in_seed_scores:
                    journal.append(each)
        result = _judge(run_id, chosen, len(valid), scored)
        journal.append(ValueRecorded(key="confirmation", result=dataclasses.asdict(result)))
    return result


def _as_seed_scores(run_id: str, task: PreparedTask, pair: StepConfirmed) -> Iterator[SeedMeasured]:
    """Yield the baseline's and the step's rows for the view `seed_scores`."""
    own = SeedMeasured(
        about_run=run_id,
        task=task.spec.name,
        task_version=str(task.version),
        profile=task.profile,
        draw=pair.draw,
        **pair.model_dump(include={"step", "seed", "status", "val_score", "test_score", "seconds"}),
    )
    val, test = pair.baseline_val_score, pair.baseline_test_score
    status = "no_result" if val is None else "ok"
    yield own.model_copy(
        update={"step": 0, "status": status, "val_score": val, "test_score": test, "seconds": None}
    )
    yield own


def _judge(
    run_id: str, step: RunnableStep, tries: int, scored: list[StepConfirmed]
) -> Confirmation:
    """Decide whether the gain is real. `tries` is the number of valid steps in the run."""
    task = step.task
    on_val = [(each.baseline_val_score, each.val_score) for each in scored]
    on_test = [(each.baseline_test_score, each.test_score) for each in scored]
    split: Split = "test" if any(base is not None for base, _ in on_test) else "val"
    scores = on_test if split == "test" else on_val
    both = _with_both(scores)
    failure = None
    if failed := sum(base is not None and own is None for base, own in scores):
        failure = f"the step gives no valid {split} score on {failed} of {len(scored)} seeds"
    about = (run_id, step.number, split, len(both))
    if len(both) < 2:
        return Confirmation(*about, False, failure or "the baseline scores on too few seeds")

    baseline, candidate = zip(*both, strict=True)
    sign = goal_sign(task.spec.metric.goal)
    gain = paired_gain([sign * (own - base) for base, own in both])
    means = (fmean(baseline), fmean(candidate), gain.mean)
    doubt = failure or _doubt_of_code(step)
    if is_constant(baseline) and is_constant(candidate):
        return Confirmation(*about, False, doubt or _REPEATS, *means)
    # A step whose own seeds were varied, and moved its score, has shown what spread it has.
    was_varied = has_new_seeds(task.editable_files, step.files) and not is_constant(candidate)
    margin = 0.0
    if is_frozen(baseline, candidate) and not was_varied:
        margin = luck_margin(baseline, candidate, tries)
    val_gain = sum(sign * (own - base) for base, own in _with_both(on_val))
    doubt = doubt or _doubt_of_gain(gain, margin, val_gain)
    reason = doubt or "the gain holds on fresh seeds"
    return Confirmation(
        *about, not doubt, reason, *means, gain.low, gain.high, gain.p_value, margin
    )


def _with_both(pairs: list[tuple[float | None, float | None]]) -> list[tuple[float, float]]:
    return [(base, own) for base, own in pairs if base is not None and own is not None]


def _doubt_of_code(step: RunnableStep) -> str | None:
    """Return why no score could confirm this step, if that is so."""
    if changes_only_seeds(step.task.editable_files, step.files):
        return "the edit changes nothing but the seed"
    if not step.task.spec.has_draws and has_own_seed(step.task):
        return "the task fixes its own seed and never reads $FMLBENCH_SEED, so no seed is fresh"
    return None


def _doubt_of_gain(gain: Gain, margin: float, val_gain: float) -> str | None:
    """Return the first reason not to believe the gain, if there is any."""
    if gain.high <= 0:
        return "the step is no better than the baseline on fresh seeds"
    if gain.low <= 0:
        return "the interval includes zero; more seeds would narrow it"
    if val_gain < 0:
        return "on the same seeds the step loses on validation"
    if gain.low <= margin:
        return (
            "the step fixes or ignores the seed, and a lucky one could gain up to "
            f"{margin:.4g}; more seeds would lower that bound"
        )
    return None
