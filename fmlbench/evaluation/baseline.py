"""The baseline: measured where the run runs, and cached."""

import json
import re
from pathlib import Path

from fmlbench.errors import FmlbenchError
from fmlbench.evaluation.stages import EvalConfig, Evaluator, Outcome
from fmlbench.evaluation.workers import Workers
from fmlbench.events import EVENT_TYPES, BaselineFile, CommandRan, Event, StepStarted
from fmlbench.execution.machine import hardware
from fmlbench.lab.records import ending_events
from fmlbench.task.cache import built_once
from fmlbench.task.prepared import PreparedTask
from fmlbench.terminal import progress, warn

IDEA = "baseline"
_REFUSAL = re.compile("No such file|not found|Permission denied|Read-only|No module|unreachable")
_OUTSIDE_FILES = (
    " In the sandbox a stage has no network, and sees only its copy, its environment, its `data` "
    "and what `[sandbox] read` lists."
)


class BrokenBaseline(FmlbenchError):
    def __init__(self, message: str, outcome: Outcome | None = None) -> None:
        super().__init__(message)
        self.outcome = outcome


def baseline_events(task: PreparedTask, conditions: EvalConfig, workers: Workers) -> list[Event]:
    """The events of step 0."""

    def measure(evaluator: Evaluator, folder: Path) -> None:
        commands: list[CommandRan] = []
        with progress(f"Measuring the baseline of {task.spec.name} with seed {conditions.seed}"):
            outcome = evaluator.evaluate(0, task.editable_files, commands.append)
        if outcome.val.status != "ok":
            why = explain_failure(task, outcome, commands[-1], conditions)
            raise BrokenBaseline(why, outcome)
        if task.spec.result and task.spec.result.test and outcome.test.status != "ok":
            warn(f"the baseline of {task.spec.name} has no test score: {outcome.test.reason}.")
        events = [*commands, *ending_events(0, task.editable_files, outcome)]
        stored = [[event.type, event.model_dump()] for event in events]
        (folder / "events.json").write_text(json.dumps(stored))

    key: list[object] = [str(task.version), task.profile, task.environment.packages, hardware()]
    key += [conditions.seed, conditions.sandbox]
    folder = built_once("baselines", key, lambda to: workers.map(measure, [to])[0])
    measured = json.loads((folder / "events.json").read_text())
    return [
        StepStarted(step=0, idea=IDEA),
        *(BaselineFile(step=0, path=p, content=text) for p, text in task.editable_files.items()),
        *(EVENT_TYPES[kind](**fields) for kind, fields in measured),
    ]


def explain_failure(
    task: PreparedTask, outcome: Outcome, last: CommandRan, conditions: EvalConfig
) -> str:
    printed = f"{last.stdout}{last.stderr}".strip()[-3000:]
    return (
        f"The unchanged code of {task.spec.name} gives no score, so there is nothing to improve "
        f"on. Fix the task first. {outcome.val.status}: {outcome.val.reason}."
        + _OUTSIDE_FILES * (conditions.sandbox != "none" and bool(_REFUSAL.search(printed)))
        + (f"\n`{last.command}` printed:\n{printed}" if printed else "")
    )
