"""A run's selected step against its baseline, on seeds that neither has met."""

import dataclasses
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from statistics import fmean

from fmlbench.diffs import code_hash
from fmlbench.digests import digest
from fmlbench.errors import FmlbenchError, InputError
from fmlbench.evaluation.stages import EvalConfig, Evaluator
from fmlbench.events import SeedMeasured, Split, ValueRecorded
from fmlbench.execution.sandbox import choose_sandbox
from fmlbench.lab.edits import Scope
from fmlbench.lab.records import ending_events
from fmlbench.lab.resume import LoggedRun
from fmlbench.places import StrPath
from fmlbench.recheck.gain import Gain, is_frozen, luck_margin, paired_gain
from fmlbench.recheck.seeding import changes_only_seeds, fixes_a_seed, has_own_seed
from fmlbench.recheck.seeds import logged_seeds, own_log, seed_measured
from fmlbench.store.history import step_code
from fmlbench.store.layout import Store
from fmlbench.store.views import open_views
from fmlbench.task.loading import Task
from fmlbench.task.prepared import PreparedTask, prepare_task
from fmlbench.terminal import progress

Pair = tuple[SeedMeasured, SeedMeasured]  # the baseline, then the step


@dataclass(frozen=True)
class Confirmation:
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


@dataclass(frozen=True)
class _Selected:
    run_id: str
    step: int
    files: dict[str, str]
    tries: int


def confirm_run(
    store: Store, run_id: str, seeds: int, step: int | None, task: StrPath | None, sandbox: str
) -> Confirmation:
    run = LoggedRun.read(store, run_id)
    selected = _select(store, run_id, step)
    ready = prepare_task(run.task(task), run.started.profile or "")
    run.check_same(ready)
    # The log may be a stranger's.
    scope = Scope(ready.spec, ready.snapshot, ready.editable_files)
    for path, why in scope.refusals(selected.files, ready.editable_files).items():
        raise FmlbenchError(f"Step {selected.step} of run {run_id} edits {path!r}, which {why}.")

    back_end = choose_sandbox(sandbox)
    known = {(each.step, each.seed): each for each in logged_seeds(store, ready, run_id)}
    with own_log(store) as journal:

        def measured(step: int, files: Mapping[str, str], seed: int, label: str) -> SeedMeasured:
            if (step, seed) not in known:
                conditions = EvalConfig(seed, back_end, store.folder)
                with progress(label), closing(Evaluator(ready, conditions)) as worker:
                    outcome = worker.evaluate(step, files, lambda _: None)
                ending = ending_events(step, files, outcome)[-1]
                known[step, seed] = seed_measured(ready, seed, ending, run_id)
                journal.append(known[step, seed])
            return known[step, seed]

        pairs = [
            (
                measured(0, ready.editable_files, seed, f"Seed {n} of {seeds}: the baseline"),
                measured(selected.step, selected.files, seed, f"Seed {n} of {seeds}: the step"),
            )
            for n, seed in enumerate(_fresh_seeds(selected.files, seeds), start=1)
        ]
        result = _judge(ready, selected, pairs)
        journal.append(ValueRecorded(key="confirmation", result=dataclasses.asdict(result)))
    return result


def _select(store: Store, run_id: str, step: int | None) -> _Selected:
    with open_views(store, [run_id]) as db:
        ranked = db.execute(
            "SELECT step FROM steps JOIN runs USING (run_id) WHERE valid "
            "ORDER BY goal_sign(goal) * val_score DESC, step"
        ).fetchall()
        valid = [number for (number,) in ranked]
        if not valid or step not in (None, *valid):
            which = "" if step is None else f" {step}"
            raise InputError(
                f"Run {run_id} has no valid step{which}, so there is no gain to confirm. "
                f"See `fmlbench show {run_id}`."
            )
        step = step or valid[0]
        files = next(code.files for code in step_code(db, [run_id]) if code.step == step)
    return _Selected(run_id, step, files, len(valid))


def _fresh_seeds(files: Mapping[str, str], count: int) -> list[int]:
    """From the code itself, so that it cannot be tuned to them and asking again changes nothing."""
    code = code_hash(files)
    return [int(digest([code, n]), 16) % 2**30 + 2**20 for n in range(count)]


def _judge(task: PreparedTask, selected: _Selected, pairs: list[Pair]) -> Confirmation:
    split: Split = "test" if any(base.test_score is not None for base, _ in pairs) else "val"
    scores = [[each.test_score if split == "test" else each.val_score for each in p] for p in pairs]
    both = [(base, own) for base, own in scores if base is not None and own is not None]
    failed = sum(base is not None and own is None for base, own in scores)
    failure = failed and f"the step gives no valid {split} score on {failed} of {len(pairs)} seeds"
    about = (selected.run_id, selected.step, split, len(both))
    if len(both) < 2:
        return Confirmation(*about, False, failure or "the baseline scores on too few seeds")

    baseline, candidate = zip(*both, strict=True)
    sign = 1 if task.spec.metric.goal == "max" else -1
    gain = paired_gain([sign * (own - base) for base, own in both])
    fixed = fixes_a_seed(task.editable_files, selected.files)
    suspect = fixed or is_frozen(baseline, candidate)
    margin = luck_margin(baseline, candidate, selected.tries) if suspect else 0.0
    noise_unknown = fixed and len(set(baseline)) == 1
    doubt = failure or _doubt(task, selected, gain, margin, noise_unknown)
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


def _doubt(
    task: PreparedTask, selected: _Selected, gain: Gain, margin: float, noise_unknown: bool
) -> str | None:
    if changes_only_seeds(task.editable_files, selected.files):
        return "the edit changes nothing but the seed"
    if gain.high <= 0:
        return "the step is no better than the baseline on fresh seeds"
    if gain.low <= 0:
        return "the interval includes zero; more seeds would narrow it"
    if has_own_seed(Task(task.folder, task.spec)):
        return "the task fixes its own seed and never reads $FMLBENCH_SEED, so no seed is fresh"
    if noise_unknown:
        return "the edit fixes a seed, and the baseline has no spread to judge its luck by"
    if gain.low <= margin:
        return (
            "the step fixes or ignores the seed, and a lucky one could gain up to "
            f"{margin:.4g}; more seeds would lower that bound"
        )
    return None
