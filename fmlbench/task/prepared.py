"""A task made ready to run: source frozen, environment built, data prepared."""

import json
import os
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from fmlbench.errors import FmlbenchError, InputError, suggest, unknown_name
from fmlbench.execution.access import Access
from fmlbench.execution.process import Command, Supervisor, allowed_environment
from fmlbench.execution.snapshot import Snapshot
from fmlbench.execution.workspace import Workspace
from fmlbench.places import cache_folder, mirror_folder
from fmlbench.task.cache import built_once
from fmlbench.task.context import context_paths
from fmlbench.task.data import RawData
from fmlbench.task.environment import PythonEnvironment, set_up_environment
from fmlbench.task.loading import BUILT_IN_TASKS, Task
from fmlbench.task.source import SourceFiles, collect_source, is_editable
from fmlbench.task.spec import Script, Stage, TaskSpec
from fmlbench.task.version import TaskVersion, announce_change
from fmlbench.terminal import progress

MAX_FILE_BYTES = 4 * 2**20


@dataclass(frozen=True)
class PreparedTask(Task):
    """A task at one profile, with all that it needs on this machine."""

    profile: str
    version: TaskVersion
    snapshot: Snapshot
    editable_files: dict[str, str]
    environment: PythonEnvironment
    data: Path
    links: dict[str, Path]
    context: tuple[str, ...] = ()  # the paths of the further files that an agent is shown

    def read_text(self, path: str) -> str:
        """Return a file of the source as the task ships it."""
        return self.snapshot.read(path).decode(errors="replace")

    def timeout_of(self, stage: Stage) -> float:
        return self.spec.profiles[self.profile].timeout or stage.timeout

    def workspace(self) -> Workspace:
        """Make a work tree, which the caller closes."""
        return Workspace(cache_folder() / "work", self.snapshot, self.links)

    def access(
        self,
        writable: Iterable[Path],
        store: Path,
        data: Iterable[str] = (),
        beside: Iterable[Path] = (),
    ) -> Access:
        """Return what untrusted code may touch.

        `data` names entries of the prepared data, and `beside` the links around the code's tree.
        """
        extra = [self.folder / os.path.expanduser(path) for path in self.spec.sandbox.read]
        readable = [*self.environment.folders, *extra, *(self.data / name for name in data)]
        readable += [*self.links.values(), *beside]
        hidden = [self.folder, BUILT_IN_TASKS, store, cache_folder(), mirror_folder()]
        hidden += [self.folder / name for name in ("private", *self.spec.uses)]
        for folder in self.environment.folders if self.spec.sandbox.hide else ():
            for packages in folder.glob("lib/*/site-packages"):
                hidden += [packages / path for path in self.spec.sandbox.hide]
        return Access(
            tuple(map(str, readable)),
            tuple(map(str, writable)),
            tuple(str(path) for path in hidden if path),
            self.spec.sandbox.network,
        )

    def variables(self, home: Path) -> dict[str, str]:
        """Return the environment of a command whose home is this folder."""
        return _variables(self.spec, self.profile, self.environment, self.data, home)


def prepare_task(task: Task, profile: str) -> PreparedTask:
    """Fetch and build whatever of the task the cache lacks."""
    if profile not in task.spec.profiles:
        raise unknown_name("profile", profile, task.spec.profiles)
    source = collect_source(task)
    editable_files = _editable_files(task.spec, source)
    context = context_paths(task.spec, source)
    version = TaskVersion(task, source, RawData(task.spec, profile))
    announce_change(task, version)
    frozen = built_once("sources", source.digest, lambda to: Snapshot.write(to, source.files))
    snapshot = Snapshot(frozen)
    environment = set_up_environment(task)

    def prepare(folder: Path) -> None:
        version.raw.link_into(folder / ("raw" if task.spec.prepare else "data"))
        if task.spec.prepare:
            (folder / "data").mkdir()
            with closing(Workspace(cache_folder() / "work", snapshot, source.links)) as workspace:
                _run_preparation(task, task.spec.prepare, profile, workspace, environment, folder)
        _check_parts(task.spec, folder / "data")

    # Prepared data may hold links into the folders that the user brought.
    key = [version.parts, profile, *map(str, version.raw.folders.values())]
    data = built_once("data", key, prepare) / "data"
    return PreparedTask(
        task.folder,
        task.spec,
        profile,
        version,
        snapshot,
        editable_files,
        environment,
        data,
        source.links,
        context,
    )


def _variables(
    spec: TaskSpec, profile: str, environment: PythonEnvironment, data: Path, home: Path
) -> dict[str, str]:
    return allowed_environment(environment.bin, home) | {
        **environment.variables,
        "FMLBENCH_DATA": str(data),
        "FMLBENCH_PROFILE": profile,
        "FMLBENCH_SETTINGS": json.dumps(spec.profiles[profile].settings),
    }


def _editable_files(spec: TaskSpec, source: SourceFiles) -> dict[str, str]:
    """Read the editable files. No link, binary or huge file is one, whatever it matches."""
    files = {}
    for name, path in source.files.items():
        if is_editable(spec, name) and not path.is_symlink():
            try:
                if path.stat().st_size <= MAX_FILE_BYTES:
                    files[name] = path.read_bytes().decode()
            except UnicodeDecodeError:
                pass
            if name not in files and name in spec.editable:
                raise InputError(
                    f"The editable file {path} must be UTF-8 text of at most "
                    f"{MAX_FILE_BYTES:,} bytes. Save it so, or take it out of `editable`."
                )
    if not files:
        raise InputError(
            f"`editable` matches no file of the source. {suggest(spec.editable[0], source.files)}"
        )
    for name in spec.suggested:
        if name not in files:
            raise InputError(f"`suggested` names {name}, no editable file. {suggest(name, files)}")
    return files


def _run_preparation(
    task: Task,
    script: Script,
    profile: str,
    workspace: Workspace,
    environment: PythonEnvironment,
    folder: Path,
) -> None:
    with (
        progress(f"Preparing the data of {task.spec.name}"),
        closing(Supervisor()) as processes,
    ):
        workspace.checkout({})
        variables = _variables(task.spec, profile, environment, folder / "data", workspace.tmp)
        variables |= {"FMLBENCH_RAW": str(folder / "raw"), "FMLBENCH_SOURCE": str(workspace.tree)}
        done = processes.run(Command(script.run, task.folder, variables, script.timeout))
    if not done.succeeded:
        how = "ran past prepare.timeout" if done.limit_hit else f"exited with {done.exit_code}"
        raise FmlbenchError(
            f"The preparation step `{script.run}` {how}:\n{(done.stdout + done.stderr)[-2000:]}"
        )


def _check_parts(spec: TaskSpec, data: Path) -> None:
    present = os.listdir(data)
    for stage in spec.stage:
        for part in stage.data:
            if part not in present:
                raise InputError(
                    f"The stage `{stage.run}` asks for the data {part!r}, which is not in "
                    f"$FMLBENCH_DATA after preparation. {suggest(part, present)}"
                )
