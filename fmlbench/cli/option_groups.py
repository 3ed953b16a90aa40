"""Gives a command a whole group of options, which it receives as one object."""

import inspect
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Annotated, Any

from typer import Option

Command = Callable[..., None]


def _filter(name: str, metavar: str, what: str) -> object:
    option = Option(f"--{name}", metavar=metavar, help=f"Only {what}. Repeatable.")
    return Annotated[list[str] | None, option]


def _limit(kind: type, name: str, metavar: str, when: str) -> object:
    option = Option(f"--at-{name}", metavar=metavar, help=f"Every run as it stood {when}.")
    return Annotated[kind | None, option]


_FILTERS = {
    "task": _filter("task", "NAME", "this task"),
    "agent": _filter("agent", "NAME", "this agent"),
    "model": _filter("model", "NAME", "this model"),
    "run": _filter("run", "RUN", "this run"),
    "study": _filter("study", "NAME", "this study"),
    "profile": _filter("profile", "NAME", "this profile"),
    "entry": _filter("entry", "LABEL", "this entry, as the tables label it"),
    "task_version": _filter("task-version", "HASH", "this version of a task"),
    "draw": _filter("draw", "N|secret", "this draw, on the tasks that have draws"),
}
_LIMITS = {
    "at_step": _limit(int, "step", "N", "after N steps"),
    "at_cost": _limit(float, "cost", "USD", "when it had spent this much"),
    "at_tokens": _limit(int, "tokens", "N", "when it had used N tokens"),
    "at_time": _limit(str, "time", "DURATION", "after this time, such as 1h30m"),
}


def with_filters(command: Command) -> Command:
    """Replace the command's parameter `runs`, a `RunFilter`, with --task, --agent and the rest."""

    def run_filter(**given: list[str] | None) -> object:
        from fmlbench.analysis.sql.run_filter import RunFilter

        return RunFilter(**{name: values or () for name, values in given.items()})

    return _with_group(command, "runs", _FILTERS, run_filter)


def with_budget(command: Command) -> Command:
    """Replace the command's parameter `at`, an `AtBudget`, with --at-step and the rest."""

    def at_budget(**given: Any) -> object:
        from fmlbench.analysis.sql.at_budget import AtBudget

        return AtBudget.checked(**given)

    return _with_group(command, "at", _LIMITS, at_budget)


def _with_group(
    command: Command, name: str, options: Mapping[str, object], make: Callable[..., object]
) -> Command:
    """Show Typer these options in the place of one parameter, whose value `make` builds."""

    @wraps(command)
    def grouped(**given: Any) -> None:
        values = {option: given.pop(option) for option in options}
        command(**given, **{name: make(**values)})

    parameters = []
    for parameter in inspect.signature(command).parameters.values():
        parameter = parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        if parameter.name != name:
            parameters.append(parameter)
            continue
        for option, annotation in options.items():
            parameters.append(parameter.replace(name=option, annotation=annotation, default=None))
    grouped.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    grouped.__annotations__ = {each.name: each.annotation for each in parameters}
    return grouped
