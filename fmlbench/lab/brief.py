"""Gathers what an agent may know of its task."""

from typing import Any

from fmlbench.events import CommandRan, RunStarted, StepEnded
from fmlbench.lab.context import RunContext
from fmlbench.lab.types import StageBrief, Step, TaskBrief
from fmlbench.store.rows import event_of
from fmlbench.task.shapes import describe_data


def task_brief(context: RunContext, baseline: Step) -> TaskBrief:
    """Return `lab.task`. Times and hardware come from the log, so a resume gives the same."""
    task, spec, metric = context.task, context.task.spec, context.task.spec.metric
    hardware, seconds = _as_the_run_began(context)
    stages: list[StageBrief] = []
    quiet = False
    for name, stage in zip(spec.stage_names, spec.stage, strict=True):
        quiet = quiet or stage.quiet
        withheld = quiet or spec.result is not None
        stages.append(
            StageBrief(
                name=name,
                command=stage.run,
                timeout=task.timeout_of(stage),
                quiet=withheld,
                split=stage.split,
                data=tuple(stage.data),
                baseline_seconds=seconds.get(name),
                cpu_seconds=stage.cpu_seconds,
            )
        )
    return TaskBrief(
        name=spec.name,
        description=spec.description,
        editable=tuple(spec.editable),
        protected=tuple(spec.protected),
        suggested=tuple(spec.suggested or task.editable_files),
        commands=tuple(stage.run for stage in spec.stage),
        metric=metric.name,
        goal=metric.goal,
        best=metric.best,
        worst=baseline.score if isinstance(metric.worst, str) else metric.worst,
        profile=task.profile,
        context=task.context,
        settings=spec.profiles[task.profile].model_dump()["settings"],
        stages=tuple(stages),
        data=describe_data(spec, task.data),
        threads=int(hardware.get("threads") or hardware.get("cores") or 0) or None,
        gpus=tuple(hardware.get("gpus") or ()),
    )


def _as_the_run_began(context: RunContext) -> tuple[dict[str, Any], dict[str, float | None]]:
    """Read the first attempt's hardware, and the seconds of each of the baseline's stages."""
    hardware: dict[str, Any] = {}
    seconds = {}
    for event in map(event_of, context.log.journal.rows()):
        if isinstance(event, RunStarted) and isinstance(event.hardware, dict):
            hardware = event.hardware
        elif isinstance(event, CommandRan):
            seconds[event.stage] = event.seconds
        elif isinstance(event, StepEnded):
            break
    return hardware, seconds
