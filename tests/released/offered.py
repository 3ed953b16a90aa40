"""Describes what a program may rely on: names, signatures, attributes, defaults and keys."""

import dataclasses
import importlib
import inspect
import typing

import typer
from pydantic import BaseModel

from fmlbench.agents.loading.registry import find_agent, registered_agents
from fmlbench.cli import app
from fmlbench.lab.options import RunOptions
from fmlbench.scheduler.sweep_file import SweepSpec
from fmlbench.task.spec import TaskSpec

# Only fmlbench makes these, so their constructors are no promise.
MADE_BY_FMLBENCH = {"Lab"}


def find(path):
    module, _, name = path.partition(":")
    return getattr(importlib.import_module(module), name)


def parameters(function):
    """Each parameter as [name, kind, default]; the last is absent where there is none."""
    return [
        [each.name, each.kind.name, *([] if each.default is each.empty else [repr(each.default)])]
        for each in inspect.signature(function).parameters.values()
        if each.name not in ("self", "cls")
    ]


def python_name(path):
    """The calls that the name takes, and for a class its bases and attributes."""
    found = find(path)
    if inspect.isfunction(found):
        return {"calls": {"": parameters(found)}}
    if not inspect.isclass(found):
        return {}
    public = {name: value for name, value in vars(found).items() if not name.startswith("_")}
    calls = {name: parameters(value) for name, value in public.items() if inspect.isfunction(value)}
    made_in_python = inspect.isfunction(found.__init__) or inspect.isfunction(found.__new__)
    if made_in_python and found.__name__ not in MADE_BY_FMLBENCH:
        calls[""] = parameters(found)
    fields = dataclasses.fields(found) if dataclasses.is_dataclass(found) else ()
    return {
        "calls": calls,
        "attributes": sorted({*public, *(field.name for field in fields)}),
        "bases": [base.__name__ for base in found.__mro__[1:]],
    }


def command_line(command=None, prefix="fmlbench"):
    """Each argument, by its place, and each option, with its default and its choices."""
    command = command or typer.main.get_command(app)
    described, place = {}, 0
    for each in command.params:
        names = [name for name in [*each.opts, *each.secondary_opts] if name.startswith("-")]
        if not names:
            place += 1
        for name in names or [f"argument {place}"]:
            described[f"{prefix} {name}"] = {
                "default": "required" if each.required else repr(each.default),
                "choices": choices(each.type_descriptor.annotation),
            }
    for name, below in getattr(command, "commands", {}).items():
        described |= command_line(below, f"{prefix} {name}")
    return described


def choices(annotation):
    if typing.get_origin(annotation) is typing.Literal:
        return sorted(typing.get_args(annotation))
    return [choice for inner in typing.get_args(annotation) for choice in choices(inner)]


def keys(table, prefix=""):
    """Each key of a file, with its default."""
    described = {}
    for name, field in table.model_fields.items():
        inner = table_within(field.annotation)
        default = "a table" if isinstance(field.default, BaseModel) else repr(field.default)
        described[prefix + name] = "required" if field.is_required() else default
        if inner:
            described |= keys(inner, f"{prefix}{name}.")
    return described


def table_within(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(table_within, typing.get_args(annotation))), None)


def settings():
    return {
        "task.toml": keys(TaskSpec),
        "sweep file": keys(SweepSpec),
        "open_lab": keys(RunOptions),
        **{f"--set of {name}": dict(find_agent(name).defaults) for name in registered_agents()},
    }
