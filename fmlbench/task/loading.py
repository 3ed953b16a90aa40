"""Finding a task by name or folder, and reading its `task.toml`."""

import os
import re
import tomllib
import typing
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from fmlbench.errors import InputError, suggest, unknown_name
from fmlbench.places import PACKAGE, StrPath
from fmlbench.task.spec import TaskSpec
from fmlbench.terminal import warn
from fmlbench.text import read_text

BUILT_IN_TASKS = (PACKAGE / "tasks").resolve()
TASK_FILE = "task.toml"


@dataclass(frozen=True)
class Task:
    folder: Path
    spec: TaskSpec

    @property
    def is_built_in(self) -> bool:
        return self.folder.parent == BUILT_IN_TASKS

    def place(self, given: str) -> Path:
        """A path as the task file gives it."""
        return (self.folder / os.path.expanduser(given)).resolve()


def registered_tasks() -> dict[str, Path]:
    """The built-in tasks, and the packages named in the `fmlbench.tasks` entry points."""
    plugged_in = {}
    for point in entry_points(group="fmlbench.tasks"):
        try:
            plugged_in[point.name] = Path(next(iter(point.load().__path__)))
        except Exception as error:  # one broken package must not stop every task
            warn(f"the task {point.name} is left out. Loading {point.value} raised {error!r}.")
    built_in = {path.parent.name: path.parent for path in BUILT_IN_TASKS.glob(f"*/{TASK_FILE}")}
    return dict(sorted((plugged_in | built_in).items()))


def find_task(wanted: StrPath) -> Task:
    registered = registered_tasks()
    if isinstance(wanted, str) and wanted in registered:
        return load_task(registered[wanted])
    path = Path(os.path.expanduser(wanted))
    folder = path.parent if path.name == TASK_FILE else path
    if (folder / TASK_FILE).is_file():
        return load_task(folder)
    if folder.is_dir():
        raise InputError(f"The folder {folder} has no {TASK_FILE}, so it is no task.")
    raise unknown_name("task", str(wanted), registered, f"A folder with a {TASK_FILE} works too.")


def load_task(folder: Path) -> Task:
    path = folder / TASK_FILE
    text = read_text(path)
    try:
        spec = TaskSpec.model_validate(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.{_hint(error, text)}") from None
    except ValidationError as error:
        problems = dict.fromkeys(_explain(details) for details in error.errors())
        raise InputError("\n  ".join([f"{path} is wrong:", *problems])) from None
    return Task(folder.resolve(), spec)


def _hint(error: tomllib.TOMLDecodeError, text: str) -> str:
    if not (place := re.search(r"at line (\d+)", str(error))):
        return ""
    line = text.split("\n")[int(place[1]) - 1][:200]
    # Spelt out, so that a curly quote or a no-break space shows.
    cure = " Put text with backslashes in single quotes." * ("\\" in line)
    return f" The line is {line!a}.{cure}"


def _explain(details: ErrorDetails) -> str:
    """Name the key as the user wrote it, without the type names that pydantic adds for unions."""
    table: type[BaseModel] | None = TaskSpec
    keys: list[str] = []
    siblings: list[str] = []
    for part in details["loc"]:
        if isinstance(part, int):
            keys[-1] += f"[{part + 1}]"
        elif keys == ["profile"]:
            keys.append(part)
        elif table is not None:
            keys.append(part)
            siblings = list(table.model_fields)
            field = table.model_fields.get(part)
            table = _table_within(field.annotation) if field else None
    key = ".".join(keys)
    if details["type"] == "missing":
        return f"{key} is missing"
    if details["type"] == "extra_forbidden":
        return f"{key} is an unknown key. {suggest(keys[-1], siblings)}"
    if details["type"] == "value_error":
        return f"{key}: {details['ctx']['error']}".removeprefix(": ")
    if details["type"] == "string_pattern_mismatch" and keys[-1] == "name":
        return f"{key} takes letters, digits and _.+- only, but it is {details['input']!r}"
    if details["type"] == "list_type" and isinstance(details["input"], dict):
        return f"{key} is a list of tables: write [[{key}]]"
    return f"{key}: {details['msg']}, but it is {details['input']!r}"


def _table_within(annotation: object) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_table_within, typing.get_args(annotation))), None)
