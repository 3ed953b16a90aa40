"""A task made ready to run: source frozen, environment built, data prepared."""

import json
import os
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from fmlbench.errors import FmlbenchError, InputError, suggest, unknown_name
from fmlbench.execution.access import Access
from fmlbench.execution.apptainer import APPTAINER, Container
from fmlbench.execution.empty_repository import uses_git, write_empty_repository
from fmlbench.execution.exits import describe_exit
from fmlbench.execution.further_reading import further_places
from fmlbench.execution.gpu_operation import LIBRARIES
from fmlbench.execution.gpus import GpuTrial, try_gpu
from fmlbench.execution.loader import library_folders
from fmlbench.execution.machine import has_gpu
from fmlbench.execution.process import Command, CommandAborted, Supervisor
from fmlbench.execution.sandbox_choice import choose_sandbox
from fmlbench.execution.snapshot import Snapshot
from fmlbench.execution.variables import allowed_environment, certificate_places, network_variables
from fmlbench.execution.warm.script import plain_script
from fmlbench.execution.workspace import Workspace
from fmlbench.keys import known_secrets, without_secrets
from fmlbench.places import cache_folder, is_trial, mirror_folder, warm_starts_are_on
from fmlbench.task.cache import built_once
from fmlbench.task.cache_use import used_for
from fmlbench.task.context import context_paths
from fmlbench.task.data import RawData
from fmlbench.task.drawn_data import DrawnData
from fmlbench.task.environment import PythonEnvironment, set_up_environment
from fmlbench.task.image_environment import set_up_image
from fmlbench.task.loading import BUILT_IN_TASKS, Task
from fmlbench.task.source import SourceFiles, collect_source, is_editable
from fmlbench.task.spec import Script, Stage, TaskSpec
from fmlbench.task.version import TaskVersion, announce_change
from fmlbench.task.walking import walk
from fmlbench.terminal import progress, warn

MAX_FILE_BYTES = 4 * 2**20
_FULL = "full"  # the profile that is meant for a GPU


@dataclass(frozen=True)
class PreparedTask(Task):
    """A task at one profile and on one draw, with all that it needs on this machine."""

    profile: str
    version: TaskVersion
    snapshot: Snapshot
    editable_files: dict[str, str]
    environment: PythonEnvironment
    data: Path
    links: dict[str, Path]
    context: tuple[str, ...] = ()  # the paths of the further files that an agent is shown
    draw: int = 0
    drawn: DrawnData | None = None  # keeps `data` in the cache, unless that is draw 0
    # Where the task's commands run, if it has an image. `environment` is then fmlbench's own,
    # for an outside agent's shell, but lists the image's packages.
    container: Container | None = None

    def on_draw(self, draw: int) -> "PreparedTask":
        """Return the task with the data of this draw, preparing it if the cache lacks it."""
        # Prepared data may hold links into the folders that the user brought.
        key = [self.version.parts, self.profile, *map(str, self.version.raw.folders.values())]
        build = partial(_prepare_data, self, draw)
        with used_for(self.spec.name):
            drawn = DrawnData([*key, draw], build) if draw else None
            folder = drawn.folder if drawn else built_once("data", key, build)
        return replace(self, data=folder / "data", draw=draw, drawn=drawn)

    def check_unchanged(self) -> None:
        """Stop the work if a file that prepares or scores was edited since the task was read."""
        if edited := self.version.edited_since():
            raise CommandAborted(
                f"{self.folder / edited[0]} changed during the run, so new scores would not "
                "be comparable. Put it back as it was."
            )

    def read_text(self, path: str) -> str:
        """Return a file of the source as the task ships it."""
        return self.snapshot.read(path).decode(errors="replace")

    @property
    def preload(self) -> tuple[str, ...]:
        """The modules that a stage finds imported. There are none without warm starts."""
        if self.environment.imports_source:  # the warm process runs outside the sandbox
            return ()
        environment = self.spec.environment
        can_start_warm = warm_starts_are_on() and not self.container
        return tuple(environment.preload) if environment and can_start_warm else ()

    def sandbox(self, wanted: str) -> str:
        """Resolve `--sandbox` to the name of what confines this task's stages here, or "none"."""
        return APPTAINER if self.container and wanted != "none" else choose_sandbox(wanted)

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
        *,
        in_image: bool = False,
    ) -> Access:
        """Return what untrusted code may touch.

        `data` names entries of the prepared data, and `beside` the links around the code's tree.
        Code that runs `in_image` gets neither this machine's Python nor its libraries.
        """
        folders = () if in_image else self.environment.folders
        extra = [self.folder / os.path.expanduser(path) for path in self.spec.sandbox.read]
        readable = [*folders, *extra, *(self.data / name for name in data)]
        readable += [*self.links.values(), *beside]
        hidden = [*always_hidden(store), self.folder]
        hidden += [self.folder / name for name in ("private", *self.spec.uses)]
        readable += self._machines_places(hidden, in_image)
        for folder in folders if self.spec.sandbox.hide else ():
            for packages in folder.glob("lib/*/site-packages"):
                hidden += [packages / path for path in self.spec.sandbox.hide]
        access = Access(
            tuple(map(str, readable)),
            tuple(map(str, writable)),
            tuple(map(str, hidden)),
            self.spec.sandbox.network,
        )
        return access.without(map(str, self.version.source.hidden))

    def trusted_command(self, script: Script, variables: dict[str, str], home: Path) -> Command:
        """Return the command for preparation or the scorer, which run unconfined."""
        command = Command(script.run, self.folder, variables, script.timeout)
        if not self.container:
            return command
        # An image shows only what is named, so name all that the task is made of.
        places = [self.folder, *map(self.place, self.spec.uses), cache_folder(), home]
        places += [*self.version.raw.folders.values(), *map(Path, certificate_places())]
        places += [path.resolve() for _, path in walk(self.folder) if path.is_symlink()]
        of_stages = self.access((), cache_folder(), in_image=True).readable
        access = Access((*of_stages, *map(str, places)), ())
        return replace(command, access=access, container=self.container)

    def _machines_places(self, hidden: list[Path], in_image: bool) -> list[Path]:
        """List what stages need of this machine in particular, and nothing in a hidden folder."""
        # The originals hold what `exclude` and preparation leave out.
        originals = [*self.originals, *self.version.raw.folders.values()]
        originals += self.version.source.private_places
        private = [each for each in originals if not each.is_relative_to(self.folder)]
        library_path = self.variables(Path()).get("LD_LIBRARY_PATH", "")
        found = () if in_image else library_folders(self.environment.bin / "python", library_path)
        if self.spec.sandbox.network:
            found += tuple(certificate_places())
        secrets = [each.resolve() for each in (*hidden, *private)]
        shown = [p for p in map(Path, found) if not any(map(p.resolve().is_relative_to, secrets))]
        return shown + further_places(hidden, private)

    def gpu(self, sandbox: str, store: Path) -> GpuTrial:
        """Try the GPU as a stage would use it, warn if it does not work, and stop if busy."""
        if not has_gpu() or "python" not in self.environment.packages:
            return GpuTrial()
        # Without what depends on the draw, so that one trial serves them all.
        variables = allowed_environment(self.environment.bin, Path()) | self.environment.variables
        trial = try_gpu(
            variables,
            sandbox,
            self.access((), store, in_image=bool(self.container)),
            libraries=self._gpu_libraries(),
            plain=all(plain_script(stage.run) for stage in self.spec.stage),
            container=self.container,
        )
        if trial.busy:
            raise CommandAborted(
                f"{self.spec.name} cannot use the GPU now: {trial.problem}. Set that variable to "
                "nothing to run on the CPU."
            )
        if trial.problem and (trial.failed or (trial.library and self.profile == _FULL)):
            slow = f" The profile {_FULL} may take days there." if self.profile == _FULL else ""
            warn(f"the GPU is not used: {trial.problem}. {self.spec.name} runs on the CPU.{slow}")
        return trial

    def _gpu_libraries(self) -> list[str]:
        """List the libraries for GPUs that the task preloads, or else those that its code names."""
        preload = self.spec.environment.preload if self.spec.environment else ()
        preloaded = [name for name in LIBRARIES if name in preload]
        return preloaded or [name for name in LIBRARIES if self.snapshot.has_word(name, ["*.py"])]

    def variables(self, home: Path) -> dict[str, str]:
        """Return the environment of a command whose home is this folder."""
        return allowed_environment(self.environment.bin, home) | {
            **self.environment.variables,
            "FMLBENCH_DATA": str(self.data),
            "FMLBENCH_PROFILE": self.profile,
            "FMLBENCH_SETTINGS": json.dumps(self.spec.profiles[self.profile].settings),
        }

    @property
    def trusted_variables(self) -> dict[str, str]:
        """What preparation and the scorer get besides `variables`. No stage gets the draw."""
        return network_variables() | {"FMLBENCH_DRAW": str(self.draw)}


def always_hidden(store: Path) -> list[Path]:
    """List the folders that are hidden from the stages of any task."""
    return [each for each in (BUILT_IN_TASKS, store, cache_folder(), mirror_folder()) if each]


def prepare_task(task: Task, profile: str, draw: int | None = None) -> PreparedTask:
    """Fetch and build whatever of the task the cache lacks. By default its data is draw 0."""
    if profile not in task.spec.profiles:
        raise unknown_name("profile", profile, task.spec.profiles)
    if profile == _FULL and not is_trial() and not has_gpu():
        warn(f"there is no GPU here, and the profile {_FULL} may take days on a CPU.")
    with used_for(task.spec.name):
        return _without_data(task.at_profile(profile), profile).on_draw(draw or 0)


def _without_data(task: Task, profile: str) -> PreparedTask:
    raw = RawData(task.spec, profile)  # first, so that missing data is named before any download
    source = collect_source(task)
    editable_files = _editable_files(task.spec, source)
    context = context_paths(task.spec, source)
    version = TaskVersion(task, source, raw)
    announce_change(task, version)
    frozen = built_once("sources", source.digest, lambda to: Snapshot.write(to, source.files))
    environment, container = set_up_environment(task, source), None
    if version.image:
        container, packages = set_up_image(version.image, task.spec.sandbox.hide)
        environment = replace(environment, packages=packages, variables={})
    return PreparedTask(
        task.folder,
        task.spec,
        profile,
        version,
        Snapshot(frozen),
        editable_files,
        environment,
        Path(),
        source.links,
        context,
        container=container,
    )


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


def _prepare_data(task: PreparedTask, draw: int, folder: Path) -> None:
    """Fill a folder of the cache with the task's `data`."""
    task.check_unchanged()  # or another script's data would be kept under this version
    task.version.raw.link_into(folder / ("raw" if task.spec.prepare else "data"))
    if task.spec.prepare:
        (folder / "data").mkdir()
        _run_preparation(replace(task, data=folder / "data", draw=draw), task.spec.prepare)
    _check_parts(task.spec, folder / "data")


def _run_preparation(task: PreparedTask, script: Script) -> None:
    which = " for another draw" if task.draw else ""
    with (
        progress(f"Preparing the data of {task.spec.name}{which}"),
        closing(task.workspace()) as workspace,
        closing(Supervisor()) as processes,
    ):
        workspace.checkout({})
        task.version.source.add_withheld(workspace.tree)
        if uses_git(task.snapshot, [script.run]):
            write_empty_repository(workspace.tree)
        variables = task.variables(workspace.tmp) | task.trusted_variables
        variables |= task.gpu("none", cache_folder()).variables
        variables["FMLBENCH_RAW"] = str(task.data.with_name("raw"))
        variables["FMLBENCH_SOURCE"] = str(workspace.tree)
        done = processes.run(task.trusted_command(script, variables, workspace.tmp))
    if not done.succeeded:
        how = "ran past prepare.timeout" if done.limit_hit else describe_exit(done.exit_code)
        printed = without_secrets(done.stdout + done.stderr, known_secrets())
        raise FmlbenchError(f"The preparation step `{script.run}` {how}:\n{printed[-2000:]}")


def _check_parts(spec: TaskSpec, data: Path) -> None:
    present = os.listdir(data)
    for stage in spec.stage:
        for part in stage.data:
            if part not in present:
                raise InputError(
                    f"The stage `{stage.run}` asks for the data {part!r}, which is not in "
                    f"$FMLBENCH_DATA after preparation. {suggest(part, present)}"
                )
