"""Finds a task by name or folder, and reads its `task.toml`."""

import os
import re
import tomllib
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path

from pydantic import ValidationError

from fmlbench.errors import InputError, unknown_name
from fmlbench.places import PACKAGE, StrPath
from fmlbench.task.spec import TaskSpec
from fmlbench.terminal import warn
from fmlbench.text import read_text
from fmlbench.validation import problems

BUILT_IN_TASKS = (PACKAGE / "tasks").resolve()
TASK_FILE = "task.toml"


@dataclass(frozen=True)
class Task:
    """A task's folder, and what its task file says."""

    folder: Path
    spec: TaskSpec

    @property
    def is_built_in(self) -> bool:
        return self.folder.parent == BUILT_IN_TASKS

    @property
    def declares_revision(self) -> bool:
        """Whether its version follows from its `revision`, and not from its bytes."""
        return self.is_built_in and "revision" in self.spec.model_fields_set

    def place(self, given: str) -> Path:
        """Resolve a path as the task file gives it."""
        return (self.folder / os.path.expanduser(given)).resolve()


def registered_tasks() -> dict[str, Path]:
    """Return the folders of the built-in tasks and of the entry points `fmlbench.tasks`."""
    plugged_in = {}
    for point in entry_points(group="fmlbench.tasks"):
        try:
            plugged_in[point.name] = Path(next(iter(point.load().__path__)))
        except Exception as error:  # one broken package must not stop every task
            warn(f"the task {point.name} is left out. Loading {point.value} raised {error!r}.")
    built_in = {path.parent.name: path.parent for path in BUILT_IN_TASKS.glob(f"*/{TASK_FILE}")}
    return dict(sorted((plugged_in | built_in).items()))


def find_task(wanted: StrPath) -> Task:
    """Load a task by its name, its folder or the path of its task file. A name comes first."""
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
    """Read and check the task file in `folder`."""
    path = folder / TASK_FILE
    text = read_text(path)
    try:
        spec = TaskSpec.model_validate(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.{_hint(error, text)}") from None
    except ValidationError as error:
        messages = (problem.message for problem in problems(error, TaskSpec))
        raise InputError("\n  ".join([f"{path} is wrong:", *messages])) from None
    return Task(folder.resolve(), spec)


def _hint(error: tomllib.TOMLDecodeError, text: str) -> str:
    """Quote the line that a TOML error names, if it names one."""
    if not (place := re.search(r"at line (\d+)", str(error))):
        return ""
    line = text.split("\n")[int(place[1]) - 1][:200]
    # Spelt out, so that a curly quote or a no-break space shows.
    hint = f" The line is {line!a}."
    if "\\" in line:
        hint += " Put text with backslashes in single quotes."
    return hint
