"""What an author should know of a task before agents spend steps on it."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Literal

from fmlbench.authoring.findings import CheckResult, scores_text
from fmlbench.authoring.ladder import check_ladder
from fmlbench.authoring.leaks import check_leaks
from fmlbench.authoring.tracing import Use, trace_use
from fmlbench.diffs import with_edits
from fmlbench.errors import InputError
from fmlbench.evaluation.baseline import explain_failure
from fmlbench.evaluation.evaluator import EvalConfig, EvalRequest
from fmlbench.evaluation.feedback import shortened
from fmlbench.evaluation.scoring import Outcome
from fmlbench.evaluation.stages import open_evaluator
from fmlbench.events import CommandRan
from fmlbench.lab.edits import EditScope
from fmlbench.ranking import goal_sign
from fmlbench.recheck.seeding import has_own_seed
from fmlbench.task.patches import REFERENCE_PATCH, ladder, patched
from fmlbench.task.prepared import PreparedTask
from fmlbench.terminal import duration, first_few, progress

_WALL_TO_CPU = 5


def check_task(task: PreparedTask, config: EvalConfig) -> Iterator[CheckResult]:
    """Run the baseline twice, trace the editable files, and try the known edits."""
    patch = task.folder / REFERENCE_PATCH
    reference = _patched_files(task, patch) if patch.exists() else None
    rungs = {rung.stem: _patched_files(task, rung) for rung in ladder(task.folder, task.profile)}
    scoring = "self-reported scores" if task.spec.result else "a trusted scorer"
    yield CheckResult("ok", "task", f"{task.spec.name}, version {task.version}, with {scoring}")
    yield from check_leaks(task)
    commands: list[CommandRan] = []
    with closing(open_evaluator(task, config)) as evaluator:

        def evaluate(
            files: Mapping[str, str], label: str = "Tracing the editable files"
        ) -> Outcome:
            with progress(label):
                return evaluator.evaluate(EvalRequest(0, files, commands.append))

        first = evaluate(task.editable_files, "Running the baseline")
        if first.val.status != "ok":
            why = explain_failure(task, first, commands[-1], config)
            yield CheckResult("problem", "baseline", why)
            return
        yield CheckResult("ok", "baseline", f"{task.spec.metric.name} {scores_text(first)}")
        yield from _doubts(task, first, commands[-1])

        del commands[:]
        second = evaluate(task.editable_files, "Running the baseline again")
        yield _determinism(task, first, second)
        yield _step_time(task, second, commands)
        yield from _editable(trace_use(task.editable_files, evaluate, evaluator.out))
        if reference is None:
            yield CheckResult(
                "note", "reference", f"none; {REFERENCE_PATCH} would show a gain exists"
            )
        else:
            yield _reference(task, first, evaluate(reference, "Running the reference edit"))
        climbed = {name: evaluate(files, f"Running {name}") for name, files in rungs.items()}
        yield from check_ladder(task, first, climbed)


def _patched_files(task: PreparedTask, patch: Path) -> dict[str, str]:
    edits = patched(task.editable_files, patch)
    for path, why in EditScope(task).refusals(edits, task.editable_files).items():
        raise InputError(f"{patch} edits {path}, which {why}.")
    return with_edits(task.editable_files, edits)


def _doubts(task: PreparedTask, baseline: Outcome, last: CommandRan) -> Iterator[CheckResult]:
    metric, result, score = task.spec.metric, task.spec.result, baseline.val.score or 0
    if result and not result.test:
        yield CheckResult("note", "test", "[result] has no `test`, so runs get no test score")
    elif baseline.test.status != "ok":
        text = f"the baseline has no test score: {baseline.test.reason}\n{last.stderr or ''}"
        yield CheckResult("problem", "test", shortened(text).strip())
    if metric.best is None:
        yield CheckResult(
            "note", "range", "without metric.best and worst, no gain can be normalised"
        )
    elif goal_sign(task.spec.metric.goal) * (metric.best - score) <= 0:
        yield CheckResult("problem", "range", f"the baseline reaches metric.best, {metric.best:g}")
    if has_own_seed(task):
        text = "the code fixes a seed and never reads $FMLBENCH_SEED, so its noise stays unknown"
        yield CheckResult("note", "seed", text)


def _determinism(task: PreparedTask, first: Outcome, second: Outcome) -> CheckResult:
    if (first.val.score, first.test.score) == (second.val.score, second.test.score):
        return CheckResult("ok", "repeat", "deterministic: the same seed gave the same scores")
    level: Literal["note", "problem"] = "note" if second.val.status == "ok" else "problem"
    text = f"not deterministic: the same seed then gave {scores_text(second)}"
    cure = "Seed all randomness from $FMLBENCH_SEED"
    if task.spec.has_cpu_budget:
        cure += ", though code that trains by the clock will differ even then"
    return CheckResult(level, "repeat", f"{text}. {cure}")


def _step_time(task: PreparedTask, outcome: Outcome, commands: list[CommandRan]) -> CheckResult:
    stages = dict(zip(task.spec.stage_names, task.spec.stage, strict=True))
    late = {name for name, stage in stages.items() if stage.split == "test"}
    seconds = outcome.seconds - sum(ran.seconds or 0 for ran in commands if ran.stage in late)
    text = f"a step takes {duration(seconds)}, and 100 steps {duration(100 * seconds)}"
    for ran in (ran for ran in commands if ran.stage in stages):
        stage = stages[ran.stage]
        if stage.cpu_seconds and task.timeout_of(stage) < _WALL_TO_CPU * stage.cpu_seconds:
            hint = f"make its timeout at least {_WALL_TO_CPU} times its cpu_seconds"
            return CheckResult(
                "note", "time", f"{text}; a busy machine could time {ran.stage} out: {hint}"
            )
        if (ran.seconds or 0) > task.timeout_of(stage) / 2:
            return CheckResult(
                "note", "time", f"{text}; {ran.stage} needs over half of its timeout"
            )
    return CheckResult("ok", "time", text)


def _editable(uses: Mapping[str, Use]) -> Iterator[CheckResult]:
    def named(use: Use) -> str:
        paths = [path for path in uses if uses[path] == use]
        return first_few(paths)

    if named("used"):
        yield CheckResult("ok", "editable", f"executed or read: {named('used')}")
    if named("imported"):
        text = f"imported, but none of the functions is called: {named('imported')}"
        yield CheckResult("note", "editable", text)
    if named("unknown"):
        yield CheckResult("note", "editable", f"could not be traced: {named('unknown')}")
    if named("unused"):
        yield CheckResult(
            "problem" if set(uses.values()) == {"unused"} else "note",
            "editable",
            f"never executed or read: {named('unused')}. Does a stage overwrite it, or import "
            "an installed copy?",
        )


def _reference(task: PreparedTask, baseline: Outcome, edited: Outcome) -> CheckResult:
    pairs = [(baseline.val.score, edited.val.score), (baseline.test.score, edited.test.score)]
    if all(
        new is not None and goal_sign(task.spec.metric.goal) * (new - old) > 0
        for old, new in pairs
        if old is not None
    ):
        return CheckResult("ok", "reference", f"the reference edit wins: {scores_text(edited)}")
    return CheckResult(
        "problem", "reference", f"the reference edit does not win: {scores_text(edited)}"
    )
