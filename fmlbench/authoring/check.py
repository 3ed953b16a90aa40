"""What an author should know of a task before agents spend steps on it."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import Literal, NamedTuple

from fmlbench.authoring.tracing import Use, trace_use
from fmlbench.diffs import with_edits
from fmlbench.errors import InputError
from fmlbench.evaluation.baseline import explain_failure
from fmlbench.evaluation.feedback import shortened
from fmlbench.evaluation.stages import EvalConfig, Evaluator, Outcome
from fmlbench.events import CommandRan
from fmlbench.lab.edits import Scope
from fmlbench.recheck.seeding import has_own_seed
from fmlbench.task.loading import Task
from fmlbench.task.patches import REFERENCE_PATCH, patched
from fmlbench.task.prepared import PreparedTask
from fmlbench.terminal import duration, progress

_MOST_NAMED = 8


class Finding(NamedTuple):
    level: Literal["ok", "note", "problem"]
    subject: str
    text: str


def check_task(task: PreparedTask, conditions: EvalConfig) -> Iterator[Finding]:
    reference = _reference_files(task)
    scoring = "self-reported scores" if task.spec.result else "a trusted scorer"
    yield Finding("ok", "task", f"{task.spec.name}, version {task.version}, with {scoring}")
    commands: list[CommandRan] = []
    with closing(Evaluator(task, conditions)) as worker:

        def evaluate(
            files: Mapping[str, str], label: str = "Tracing the editable files"
        ) -> Outcome:
            with progress(label):
                return worker.evaluate(0, files, commands.append)

        first = evaluate(task.editable_files, "Running the baseline")
        if first.val.status != "ok":
            why = explain_failure(task, first, commands[-1], conditions)
            yield Finding("problem", "baseline", why)
            return
        yield Finding("ok", "baseline", f"{task.spec.metric.name} {_scores(first)}")
        yield from _doubts(task, first, commands[-1])

        del commands[:]
        second = evaluate(task.editable_files, "Running the baseline again")
        yield _determinism(first, second)
        yield _step_time(task, second, commands)
        yield from _editable(trace_use(task.editable_files, evaluate, worker.out))
        if reference is None:
            yield Finding("note", "reference", f"none; {REFERENCE_PATCH} would show a gain exists")
        else:
            yield _reference(task, first, evaluate(reference, "Running the reference edit"))


def _reference_files(task: PreparedTask) -> dict[str, str] | None:
    if not (patch := task.folder / REFERENCE_PATCH).exists():
        return None
    edits = patched(task.editable_files, patch)
    scope = Scope(task.spec, task.snapshot, task.editable_files)
    for path, why in scope.refusals(edits, task.editable_files).items():
        raise InputError(f"{patch} edits {path}, which {why}.")
    return with_edits(task.editable_files, edits)


def _scores(outcome: Outcome) -> str:
    if outcome.val.score is None:
        return f"{outcome.val.status}: {outcome.val.reason}"
    on_test = "no score" if outcome.test.score is None else f"{outcome.test.score:.6g}"
    return f"{outcome.val.score:.6g} on validation, {on_test} on test"


def _doubts(task: PreparedTask, baseline: Outcome, last: CommandRan) -> Iterator[Finding]:
    metric, result, score = task.spec.metric, task.spec.result, baseline.val.score or 0
    if result and not result.test:
        yield Finding("note", "test", "[result] has no `test`, so runs get no test score")
    elif baseline.test.status != "ok":
        text = f"the baseline has no test score: {baseline.test.reason}\n{last.stderr or ''}"
        yield Finding("problem", "test", shortened(text).strip())
    if metric.best is None:
        yield Finding("note", "range", "without metric.best and worst, no gain can be normalised")
    elif _sign(task) * (metric.best - score) <= 0:
        yield Finding("problem", "range", f"the baseline reaches metric.best, {metric.best:g}")
    if has_own_seed(Task(task.folder, task.spec)):
        text = "the code fixes a seed and never reads $FMLBENCH_SEED, so its noise stays unknown"
        yield Finding("note", "seed", text)


def _determinism(first: Outcome, second: Outcome) -> Finding:
    if (first.val.score, first.test.score) == (second.val.score, second.test.score):
        return Finding("ok", "repeat", "deterministic: the same seed gave the same scores")
    level: Literal["note", "problem"] = "note" if second.val.status == "ok" else "problem"
    text = f"not deterministic: the same seed then gave {_scores(second)}"
    return Finding(level, "repeat", f"{text}. Seed all randomness from $FMLBENCH_SEED")


def _step_time(task: PreparedTask, outcome: Outcome, commands: list[CommandRan]) -> Finding:
    stages = dict(zip(task.spec.stage_names, task.spec.stage, strict=True))
    late = {name for name, stage in stages.items() if stage.split == "test"}
    seconds = outcome.seconds - sum(ran.seconds or 0 for ran in commands if ran.stage in late)
    text = f"a step takes {duration(seconds)}, and 100 steps {duration(100 * seconds)}"
    for ran in (ran for ran in commands if ran.stage in stages):
        limit = task.spec.profiles[task.profile].timeout or stages[ran.stage].timeout
        if (ran.seconds or 0) > limit / 2:
            return Finding("note", "time", f"{text}; {ran.stage} needs over half of its timeout")
    return Finding("ok", "time", text)


def _editable(uses: Mapping[str, Use]) -> Iterator[Finding]:
    def named(use: Use) -> str:
        paths = [path for path in uses if uses[path] == use]
        more = len(paths) - _MOST_NAMED
        return ", ".join(paths[:_MOST_NAMED]) + f" and {more} more" * (more > 0)

    if named("used"):
        yield Finding("ok", "editable", f"executed or read: {named('used')}")
    if named("imported"):
        text = f"imported, but none of the functions is called: {named('imported')}"
        yield Finding("note", "editable", text)
    if named("unknown"):
        yield Finding("note", "editable", f"could not be traced: {named('unknown')}")
    if named("unused"):
        yield Finding(
            "problem" if set(uses.values()) == {"unused"} else "note",
            "editable",
            f"never executed or read: {named('unused')}. Does a stage overwrite it, or import "
            "an installed copy?",
        )


def _reference(task: PreparedTask, baseline: Outcome, edited: Outcome) -> Finding:
    pairs = [(baseline.val.score, edited.val.score), (baseline.test.score, edited.test.score)]
    if all(
        new is not None and _sign(task) * (new - old) > 0 for old, new in pairs if old is not None
    ):
        return Finding("ok", "reference", f"the reference edit wins: {_scores(edited)}")
    return Finding("problem", "reference", f"the reference edit does not win: {_scores(edited)}")


def _sign(task: PreparedTask) -> int:
    return 1 if task.spec.metric.goal == "max" else -1
