"""The baseline: measured where the run runs, and cached."""

import json
import re
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path

from fmlbench.diffs import Files, code_hash
from fmlbench.errors import FmlbenchError
from fmlbench.evaluation.evaluator import (
    Announce,
    EvalConfig,
    EvalRequest,
    EvaluatorPool,
    unannounced,
)
from fmlbench.evaluation.feedback import own_traceback
from fmlbench.evaluation.scoring import Outcome
from fmlbench.evaluation.stages import evaluate_once, hardware_of
from fmlbench.evaluation.watching import Watch
from fmlbench.events import EVENT_TYPES, BaselineFile, CommandRan, Event, StepEnded, StepStarted
from fmlbench.execution.machine import usable_cores
from fmlbench.keys import known_secrets, without_secrets
from fmlbench.task.cache import built_once, forget
from fmlbench.task.cache_use import used_for
from fmlbench.task.prepared import PreparedTask
from fmlbench.task.requirements import PROJECT_FILES
from fmlbench.terminal import progress, warn

BASELINE_IDEA = "baseline"
_EVENTS_FILE = "events.json"
_REFUSAL = re.compile("No such file|not found|Permission denied|Read-only|No module|unreachable")
_OUTSIDE_FILES = (
    " In case it lacks a file or an address: in the sandbox a stage has no network, and sees only "
    "its copy, its environment, its `data` and what `[sandbox] read` lists. If this machine keeps "
    "programs or libraries elsewhere, name those folders in FMLBENCH_SANDBOX_READ."
)
_SOCKET = re.compile(r"socket.*\bpermission denied|socket\.py.*\n(?: .*\n)*PermissionError", re.I)
_NO_LOOPBACK = (
    " Without user namespaces, Landlock gives a stage no loopback, which torchrun needs. Set "
    "`network = true` in [sandbox], which also opens the network to candidates."
)
_MISSING = re.compile("No module named|command not found|No package metadata")
_NOT_INSTALLED = (
    ' If the repository needs `pip install -e .`, add "-e ." to `requirements` in [environment].'
)
_NO_REPOSITORY = (
    " A stage's copy is a git repository only if its code or its command names git, so add "
    "`# uses git` to one of them."
)
_SLOW_MACHINE = (
    " This machine may be too slow or too busy for that budget. Try again when it is idle, or "
    "set FMLBENCH_CPU_SCALE=2 to double it, which makes another version of the task."
)


class BrokenBaseline(FmlbenchError):
    """The task's unchanged code gives no score."""

    def __init__(self, message: str, outcome: Outcome | None = None) -> None:
        super().__init__(message)
        self.outcome = outcome


class _StartedCold(Exception):
    """A timed baseline started cold by mishap, so later runs must not take it from the cache."""


def baseline_events(
    task: PreparedTask, config: EvalConfig, pool: EvaluatorPool | None = None
) -> list[Event]:
    """Return the events of step 0, from the cache or by measuring it.

    A run passes its `pool`, so that its first step finds a work tree ready.
    """
    label = f"Measuring the baseline of {task.spec.name} with seed {config.seed}"
    watch = Watch()
    shown = progress(label, details=watch.lines)
    return [
        StepStarted(step=0, idea=BASELINE_IDEA),
        *(BaselineFile(step=0, path=p, content=text) for p, text in task.editable_files.items()),
        *_measured(task, config, task.editable_files, pool, shown, watch.announce),
    ]


def baseline_ending(task: PreparedTask, config: EvalConfig, files: Files) -> StepEnded:
    """Return how the baseline ends on this seed, with a score or without, and show no progress.

    `files` are the baseline's, but for any seeds in them.
    """
    try:
        ending = _measured(task, config, files, None, nullcontext())[-1]
    except BrokenBaseline as broken:
        assert broken.outcome
        return broken.outcome.ended(0, files)
    assert isinstance(ending, StepEnded)
    return ending


def _measured(
    task: PreparedTask,
    config: EvalConfig,
    files: Files,
    pool: EvaluatorPool | None,
    shown: AbstractContextManager[object],
    announce: Announce = unannounced,
) -> list[Event]:
    """Return the baseline's commands, scores and ending. Only one with a score is cached."""

    events: list[Event] = []

    def measure(folder: Path) -> None:
        commands: list[CommandRan] = []
        request = EvalRequest(0, files, commands.append, announce=announce)
        with shown:
            outcome = pool.evaluate(request) if pool else evaluate_once(task, config, request)
        if outcome.val.status != "ok":
            raise BrokenBaseline(explain_failure(task, outcome, commands[-1], config), outcome)
        if task.spec.result and task.spec.result.test and outcome.test.status != "ok":
            warn(f"the baseline of {task.spec.name} has no test score: {outcome.test.reason}.")
        events[:] = [*commands, *outcome.events(0, files)]
        if task.spec.has_cpu_budget and task.preload and not any(each.warm for each in commands):
            raise _StartedCold
        stored = [[event.type, event.model_dump()] for event in events]
        (folder / _EVENTS_FILE).write_text(without_secrets(json.dumps(stored), known_secrets()))

    # By the task's bytes, which its version need not cover.
    key: list[object] = [task.version.parts, task.profile, task.environment.packages]
    key += [hardware_of(task, config), config.seed, config.sandbox]
    if task.drawn:  # by a name that hides the draw, since a stage may see the names in the cache
        key.append(task.drawn.name)
    if task.spec.has_cpu_budget:  # a cold start spends some of it on imports
        key.append({"preload": task.preload})
    if files != task.editable_files:
        key.append(code_hash(files))
    with suppress(_StartedCold), used_for(task.spec.name):
        while not events:
            if cached := _stored(built_once("baselines", key, measure)):
                return cached
            if not events:
                forget("baselines", key)
    return events


def _stored(folder: Path) -> list[Event]:
    """Return the cached events, or none if they are missing, empty or torn."""
    try:
        stored = json.loads((folder / _EVENTS_FILE).read_bytes())
        events = [EVENT_TYPES[kind](**fields) for kind, fields in stored]
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return []
    return events if events and isinstance(events[-1], StepEnded) else []


def explain_failure(
    task: PreparedTask, outcome: Outcome, last: CommandRan, config: EvalConfig
) -> str:
    """Tell a task's author why its baseline gave no score, with the end of what it printed."""
    printed = without_secrets(f"{last.stdout}{last.stderr}", known_secrets()).strip()[-3000:]
    # A launcher such as torchrun ends with a long report that does not name the worker's error.
    cause = own_traceback(last.stderr or "") or own_traceback(last.stdout or "")
    cause = without_secrets(cause, known_secrets())
    if cause.rpartition("\n")[2] not in printed:
        printed = f"{cause[-3000:]}\n[...]\n{printed[-1000:]}"
    message = (
        f"The unchanged code of {task.spec.name} gives no score, so there is nothing to improve "
        f"on. Fix the task first. {outcome.val.status}: {outcome.val.reason}."
    )
    if config.sandbox != "none" and _REFUSAL.search(printed):
        message += _OUTSIDE_FILES
    if _lacks_own_package(task, printed):
        message += _NOT_INSTALLED
    if config.sandbox == "landlock" and _SOCKET.search(printed):
        message += _NO_LOOPBACK
    if "not a git repository" in printed:
        message += _NO_REPOSITORY
    if last.limit_hit == "cpu":
        message += _SLOW_MACHINE
    elif outcome.val.status == "timeout" and config.threads and config.threads < usable_cores():
        message += f" It had {config.threads} thread(s); --threads or $OMP_NUM_THREADS gives more."
    if printed:
        message += f"\n`{last.command}` printed:\n{printed}"
    return message


def _lacks_own_package(task: PreparedTask, printed: str) -> bool:
    """Tell whether something is missing that installing the source might bring."""
    is_package = any(name in task.snapshot for name in PROJECT_FILES)
    return is_package and not task.environment.imports_source and bool(_MISSING.search(printed))
