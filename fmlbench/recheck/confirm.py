"""A run's selected step against its baseline, on seeds that neither has met."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean

from fmlbench.diffs import code_hash
from fmlbench.digests import digest
from fmlbench.errors import InputError
from fmlbench.events import SeedMeasured, Split, ValueRecorded
from fmlbench.places import StrPath
from fmlbench.ranking import goal_sign
from fmlbench.recheck.gain import Gain, is_frozen, luck_margin, paired_gain
from fmlbench.recheck.logged_step import RunnableStep, StoredRun
from fmlbench.recheck.seeding import changes_only_seeds, fixes_a_seed, has_own_seed
from fmlbench.recheck.seeds import logged_seeds, own_log, seed_measured
from fmlbench.store.layout import Store
from fmlbench.terminal import progress

Pair = tuple[SeedMeasured, SeedMeasured]  # the baseline, then the step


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
    baseline = dataclasses.replace(chosen, number=0, files=chosen.task.editable_files)
    known = {(each.step, each.seed): each for each in logged_seeds(store, chosen.task, run_id)}
    with own_log(store) as journal:

        def measured(step: RunnableStep, seed: int, label: str) -> SeedMeasured:
            if (key := (step.number, seed)) not in known:
                with progress(label):
                    ended = step.on_seed(seed).evaluate().ended(step.number, step.files)
                known[key] = seed_measured(step.task, seed, ended, run_id)
                journal.append(known[key])
            return known[key]

        pairs = [
            (
                measured(baseline, seed, f"Seed {n} of {seeds}: the baseline"),
                measured(chosen, seed, f"Seed {n} of {seeds}: the step"),
            )
            for n, seed in enumerate(_fresh_seeds(chosen.files, seeds), start=1)
        ]
        result = _judge(run_id, chosen, len(valid), pairs)
        journal.append(ValueRecorded(key="confirmation", result=dataclasses.asdict(result)))
    return result


def _fresh_seeds(files: Mapping[str, str], count: int) -> list[int]:
    """Derive seeds from the code, so it cannot be tuned to them and they stay the same."""
    code = code_hash(files)
    return [int(digest([code, n]), 16) % 2**30 + 2**20 for n in range(count)]


def _judge(run_id: str, step: RunnableStep, tries: int, pairs: list[Pair]) -> Confirmation:
    """Decide whether the gain is real. `tries` is the number of valid steps in the run."""
    task = step.task
    split: Split = "test" if any(base.test_score is not None for base, _ in pairs) else "val"
    scores = [[each.test_score if split == "test" else each.val_score for each in p] for p in pairs]
    both = [(base, own) for base, own in scores if base is not None and own is not None]
    failed = sum(base is not None and own is None for base, own in scores)
    failure = None
    if failed:
        failure = f"the step gives no valid {split} score on {failed} of {len(pairs)} seeds"
    about = (run_id, step.number, split, len(both))
    if len(both) < 2:
        return Confirmation(*about, False, failure or "the baseline scores on too few seeds")

    baseline, candidate = zip(*both, strict=True)
    sign = goal_sign(task.spec.metric.goal)
    gain = paired_gain([sign * (own - base) for base, own in both])
    fixed = fixes_a_seed(task.editable_files, step.files)
    suspect = fixed or is_frozen(baseline, candidate)
    margin = luck_margin(baseline, candidate, tries) if suspect else 0.0
    noise_unknown = fixed and len(set(baseline)) == 1
    doubt = failure or _doubt(step, gain, margin, noise_unknown)
    return Confirmation(
        *about,
        not doubt,
        doubt or "the gain holds on fresh seeds",
        fmean(baseline),
        fmean(candidate),
        gain.mean,
        gain.low,
        gain.high,
        gain.p_value,
        margin,
    )


def _doubt(step: RunnableStep, gain: Gain, margin: float, noise_unknown: bool) -> str | None:
    """Return the first reason not to believe the gain, if there is any."""
    task = step.task
    if changes_only_seeds(task.editable_files, step.files):
        return "the edit changes nothing but the seed"
    if gain.high <= 0:
        return "the step is no better than the baseline on fresh seeds"
    if gain.low <= 0:
        return "the interval includes zero; more seeds would narrow it"
    if has_own_seed(task):
        return "the task fixes its own seed and never reads $FMLBENCH_SEED, so no seed is fresh"
    if noise_unknown:
        return "the edit fixes a seed, and the baseline has no spread to judge its luck by"
    if gain.low <= margin:
        return (
            "the step fixes or ignores the seed, and a lucky one could gain up to "
            f"{margin:.4g}; more seeds would lower that bound"
        )
    return None
