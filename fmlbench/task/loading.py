"""Finds a task by name or folder, and reads its `task.toml`."""

import os
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path

from pydantic import ValidationError

from fmlbench.errors import InputError, unknown_name
from fmlbench.places import PACKAGE, StrPath, cpu_scale
from fmlbench.task.spec import DEFAULT_PROFILE, TaskSpec
from fmlbench.terminal import warn
from fmlbench.text import is_utf8, read_text
from fmlbench.validation import parse_toml, problems

BUILT_IN_TASKS = (PACKAGE / "tasks").resolve()
TASK_FILE = "task.toml"


@dataclass(frozen=True)
class Task:
    """A task's folder, and what its task file says."""

    folder: Path
    spec: TaskSpec

    @property
    def is_built_in(self) -> bool:
        return BUILT_IN_TASKS in self.folder.parents[:2]  # a profile's folder lies one deeper

    @property
    def declares_revision(self) -> bool:
        """Whether its version follows from its `revision`, and not from its bytes."""
        return self.is_built_in and "revision" in self.spec.model_fields_set

    @property
    def originals(self) -> list[Path]:
        """Where the source is taken from: any clone, which may be no place, and its folders."""
        source = self.spec.source
        return [self.place(each) for each in (source.clone, *source.folders) if each]

    def place(self, given: str) -> Path:
        """Resolve a path as the task file gives it."""
        return (self.folder / os.path.expanduser(given)).resolve()

    def at_profile(self, name: str) -> "Task":
        """Return the task whose file serves this profile: this one, or the one in its `folder`."""
        profile = self.spec.profile.get(name)
        if not (profile and profile.folder):
            return self
        own = load_task(self.folder / profile.folder)
        declared = own.spec.profile.get(name)
        if own.spec.name != self.spec.name or not declared or declared.folder:
            raise InputError(
                f'{own.folder / TASK_FILE} serves a profile, so it needs name = "{self.spec.name}" '
                f"and a [profile.{name}] with no `folder`."
            )
        return own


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


def find_task(wanted: StrPath, profile: str = DEFAULT_PROFILE) -> Task:
    """Load a task by its name, its folder or the path of its task file. A name comes first."""
    registered = registered_tasks()
    if isinstance(wanted, str) and wanted in registered:
        return load_task(registered[wanted]).at_profile(profile)
    path = Path(os.path.expanduser(wanted))
    folder = path.parent if path.name == TASK_FILE else path
    if (folder / TASK_FILE).is_file():
        return load_task(folder).at_profile(profile)
    if folder.is_dir():
        raise InputError(f"The folder {folder} has no {TASK_FILE}, so it is no task.")
    raise unknown_name("task", str(wanted), registered, f"A folder with a {TASK_FILE} works too.")


def tasks_with(profile: str) -> dict[str, Task]:
    """Return the registered tasks that have this profile, by name. There is one at least."""
    tasks = {name: load_task(folder) for name, folder in registered_tasks().items()}
    known = {name for task in tasks.values() for name in task.spec.profiles}
    if profile not in known:
        raise unknown_name("profile", profile, known)
    return {
        n: task.at_profile(profile) for n, task in tasks.items() if profile in task.spec.profiles
    }


def load_task(folder: Path) -> Task:
    """Read and check the task file in `folder`."""
    path = folder / TASK_FILE
    if not is_utf8(str(folder.resolve())):
        warn(
            f"the path {folder.resolve()} is not UTF-8, so a run cannot log it. Rename the folder, "
            "or name it with --task whenever you resume or verify a run."
        )
    try:
        spec = TaskSpec.model_validate(parse_toml(read_text(path), str(path)))
    except ValidationError as error:
        messages = (problem.message for problem in problems(error, TaskSpec))
        raise InputError("\n  ".join([f"{path} is wrong:", *messages])) from None
    return _with_placed_data(Task(folder.resolve(), _with_scaled_budgets(spec)))


def _with_placed_data(task: Task) -> Task:
    """Make the `path` of each [[data]] table absolute."""
    if not any(data.path for data in task.spec.data):
        return task
    placed = [
        data.model_copy(update={"path": str(task.place(data.path))}) if data.path else data
        for data in task.spec.data
    ]
    return Task(task.folder, task.spec.model_copy(update={"data": placed}))


def _with_scaled_budgets(spec: TaskSpec) -> TaskSpec:
    """Multiply each stage's CPU time by FMLBENCH_CPU_SCALE."""
    if not spec.has_cpu_budget:
        return spec
    stages = [
        stage.model_copy(update={"cpu_seconds": stage.cpu_seconds * cpu_scale()})
        if stage.cpu_seconds
        else stage
        for stage in spec.stage
    ]
    return spec.model_copy(update={"stage": stages})
