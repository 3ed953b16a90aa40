"""Faults of TOML and pydantic's validation errors, in the words of the file or call with them."""

import re
import tomllib
import typing
from typing import Any, NamedTuple

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from fmlbench.errors import InputError, suggest

_LONGEST_VALUE = 100
_DEEPEST = 50


class Problem(NamedTuple):
    key: str  # as the user wrote it, such as `stage[2].timeout`
    message: str  # a clause that begins with the key
    is_unknown_key: bool


def parse_toml(text: str, name: str) -> dict[str, Any]:
    """Parse the TOML file `name`, or say what is wrong with it."""
    try:
        table = tomllib.loads(text)
    except RecursionError:
        pass
    except ValueError as error:  # also for a whole number with thousands of digits
        raise InputError(f"{name} is not valid TOML: {error}.{_hint(error, text)}") from None
    else:
        if not _is_too_deep(table):
            return table
    raise InputError(f"{name} nests its tables or lists more than {_DEEPEST} deep. Flatten them.")


def _is_too_deep(value: object) -> bool:
    """Tell whether dicts and lists nest more deeply than any file has reason to."""
    level = [value]
    for _ in range(_DEEPEST + 1):
        nested = (each for each in level if isinstance(each, dict | list))
        level = [v for each in nested for v in (each.values() if isinstance(each, dict) else each)]
    return bool(level)


def _hint(error: ValueError, text: str) -> str:
    """Quote the line that a TOML error names, if it names one."""
    if not (place := re.search(r"at line (\d+)", str(error))):
        return ""
    line = text.split("\n")[int(place[1]) - 1][:200]
    # Spelt out, so that a curly quote or a no-break space shows.
    hint = f" The line is {line!a}."
    if "\\" in line:
        hint += " Put text with backslashes in single quotes."
    if any(mark in line for mark in "“”\u2018\u2019"):
        hint += " Use plain quotation marks."
    return hint


def problems(error: ValidationError, model: type[BaseModel]) -> list[Problem]:
    """Describe each fault that validating against `model` found, once."""
    return list(dict.fromkeys(_problem(details, model) for details in error.errors()))


def _problem(details: ErrorDetails, model: type[BaseModel]) -> Problem:
    key, siblings = _locate(details["loc"], model)
    name, value = key.rpartition(".")[2], repr(details["input"])[:_LONGEST_VALUE]
    match details["type"]:
        case "missing":
            message = f"{key} is missing"
        case "extra_forbidden":
            message = f"{key} is an unknown key. {suggest(name, siblings)}"
        case "value_error":
            message = f"{key}: {details['ctx']['error']}".removeprefix(": ")
        case "string_pattern_mismatch" if name == "name":
            message = f"{key} takes letters, digits and _.+- only, but it is {value}"
        case "list_type" if isinstance(details["input"], dict):
            message = f"{key} is a list of tables: write [[{key}]]"
        case _:
            message = f"{key}: {details['msg']}, but it is {value}"
    return Problem(key, message, details["type"] == "extra_forbidden")


def _locate(location: tuple[int | str, ...], model: type[BaseModel]) -> tuple[str, list[str]]:
    """Return the key, without the type names that pydantic adds for unions, and its siblings."""
    table: type[BaseModel] | None = model
    keys: list[str] = []
    siblings: list[str] = []
    tables_by_name = False
    for part in location:
        if isinstance(part, int):
            keys[-1] += f"[{part + 1}]"
        elif tables_by_name:
            keys.append(part)
            tables_by_name = False
        elif table is not None:
            keys.append(part)
            siblings = list(table.model_fields)
            annotation = table.model_fields[part].annotation if part in siblings else None
            table = _table_within(annotation)
            tables_by_name = table is not None and typing.get_origin(annotation) is dict
    return ".".join(keys), siblings


def _table_within(annotation: object) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_table_within, typing.get_args(annotation))), None)
