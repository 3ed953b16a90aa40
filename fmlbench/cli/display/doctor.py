"""What this machine has and lacks. It downloads and writes only to set up a given task."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from fmlbench import __version__
from fmlbench.errors import FmlbenchError
from fmlbench.execution.access import Access
from fmlbench.execution.apptainer import APPTAINER
from fmlbench.execution.further_reading import READ_VARIABLE, further_places
from fmlbench.execution.gpus import GpuTrial, try_gpu
from fmlbench.execution.loader import library_folders
from fmlbench.execution.machine import hardware, has_gpu
from fmlbench.execution.memory import cgroup_limit
from fmlbench.execution.sandbox_choice import not_stopped, why_unavailable, working_sandbox
from fmlbench.execution.sandboxes import SANDBOXES
from fmlbench.execution.shell import find_bash
from fmlbench.execution.variables import allowed_environment
from fmlbench.places import (
    cache_folder,
    draw_cache_bytes,
    embedder_names,
    mirror_folder,
    store_folder,
)
from fmlbench.store.layout import Store
from fmlbench.task.drawn_data import cached_draws
from fmlbench.task.environment import own_packages
from fmlbench.task.image import INSTALL_APPTAINER
from fmlbench.task.interpreters import own_interpreter
from fmlbench.task.loading import Task
from fmlbench.task.prepared import always_hidden, prepare_task
from fmlbench.task.spec import DEFAULT_PROFILE

_NEEDED_PACKAGES = ("duckdb", "pyarrow", "torch", "transformers", "uv")
_LITTLE_ROOM_GIB = 5


class Diagnosis(NamedTuple):
    level: Literal["ok", "note", "missing"]
    subject: str
    text: str


def findings(store: Path | None, embedder: str | None, task: Task | None) -> Iterator[Diagnosis]:
    packages = own_packages()
    yield Diagnosis("ok", "fmlbench", f"{__version__} on Python {packages['python']}")
    if absent := [name for name in _NEEDED_PACKAGES if name not in packages]:
        yield Diagnosis("missing", "packages", f"{', '.join(absent)}: install fmlbench again")
    else:
        yield Diagnosis("ok", "packages", ", ".join(f"{n} {packages[n]}" for n in _NEEDED_PACKAGES))
    git = shutil.which("git")
    yield Diagnosis("ok", "git", git) if git else Diagnosis("missing", "git", "install it")
    if not find_bash():
        yield Diagnosis("note", "bash", "install it, or a crash inside a pipeline goes unnoticed")
    yield _cpu()
    hidden, further = always_hidden(store_folder(store)), []
    try:
        further = further_places(hidden)
    except FmlbenchError as error:
        yield Diagnosis("missing", "sandbox", str(error))
    if not has_gpu():
        yield Diagnosis("note", "gpu", "none found; the small profiles need none")
    elif task:
        yield _gpu_of_task(task, store_folder(store))
    else:
        yield _own_gpu(further, hidden)
    yield from _sandbox()
    yield _containers()
    for place in further:
        yield Diagnosis("ok", "sandbox", f"stages may also read {place} ({READ_VARIABLE})")
    try:
        opened = Store.open(store)
        logs = len(opened.files(".jsonl") | opened.files(".parquet"))
        yield _place("store", opened.folder, f"{logs} logs, ")
    except FmlbenchError as error:
        yield Diagnosis("missing", "store", str(error))
    yield _place("cache", cache_folder())
    if sizes := cached_draws():
        held = f"the cache has the data of {len(sizes):,}, in {sum(sizes.values()) / 1e6:,.0f} MB"
        limit = f"beyond {draw_cache_bytes() / 1e6:,.0f} MB (FMLBENCH_DRAW_CACHE_MB) the oldest go"
        yield Diagnosis("ok", "draws", f"{held}; {limit}")
    if mirror := mirror_folder():
        there = mirror.is_dir()
        yield Diagnosis(
            "ok" if there else "note", "mirror", f"{mirror}{'' if there else ' is absent'}"
        )
    yield from map(_embedder, embedder_names(embedder))


def _cpu() -> Diagnosis:
    machine = hardware()
    size = f"{machine['cores']} cores, {machine['memory_gib']} GiB"
    if limit := cgroup_limit():
        size += f", of which this job may use {limit / 2**30:.1f} GiB"
    return Diagnosis("ok", "cpu", f"{machine['cpu']}; {size}")


def _gpu_of_task(task: Task, store: Path) -> Diagnosis:
    """Try the GPU as a run of this task would."""
    try:
        prepared = prepare_task(task, DEFAULT_PROFILE)
        return _gpu(prepared.gpu(prepared.sandbox("auto"), store), task.spec.name)
    except FmlbenchError as error:
        return Diagnosis("missing", "gpu", str(error))


def _own_gpu(further: list[Path], hidden: list[Path]) -> Diagnosis:
    """Try the GPU in the sandbox with our own Python."""
    own = own_interpreter()
    python = Path(own.executable)
    variables = allowed_environment(python.parent, Path())
    libraries = library_folders(python, variables.get("LD_LIBRARY_PATH", ""))
    readable = (*own.prefixes, *own.site_folders, *libraries, *map(str, further))
    access = Access(readable, (), tuple(map(str, hidden)))
    trial = try_gpu(variables, working_sandbox() or "none", access, python=own.executable)
    return _gpu(trial, "fmlbench's own Python", ". `fmlbench doctor TASK` tries a task's Python")


def _gpu(trial: GpuTrial, user: str, hint: str = "") -> Diagnosis:
    if trial.gpus:
        return Diagnosis("ok", "gpu", f"{', '.join(trial.gpus)}: works with {trial.library}{hint}")
    listed = hardware()["gpus"]
    names = ", ".join(map(str, listed)) if isinstance(listed, list) and listed else "the GPU"
    problem = trial.problem or "it has no Python to try it with"
    return Diagnosis("note", "gpu", f"{names} is not used by {user}: {problem}{hint}")


def _sandbox() -> Iterator[Diagnosis]:
    if in_force := working_sandbox():
        yield Diagnosis("ok", "sandbox", f"{in_force} is in force")
        for gap in not_stopped(in_force):
            yield Diagnosis("note", "sandbox", f"it does not stop {gap}")
    else:
        yield Diagnosis(
            "note", "sandbox", "none works, so candidate code runs with all your rights"
        )
    for name in SANDBOXES:
        if why := why_unavailable(name):
            yield Diagnosis("note", "sandbox", f"{name} does not work: {why}")


def _containers() -> Diagnosis:
    if program := shutil.which(APPTAINER):
        return Diagnosis("ok", "apptainer", f"{program}; `task check` tries a task's image")
    return Diagnosis("note", "apptainer", f"only tasks with an image need it. {INSTALL_APPTAINER}")


def _place(subject: str, folder: Path, holds: str = "") -> Diagnosis:
    existing = next(path for path in [folder, *folder.parents] if path.exists())
    if not os.access(existing, os.W_OK):
        return Diagnosis("missing", subject, f"{folder} cannot be written; choose another folder")
    free = shutil.disk_usage(existing).free / 2**30
    level: Literal["ok", "note"] = "ok" if free >= _LITTLE_ROOM_GIB else "note"
    return Diagnosis(level, subject, f"{folder} ({holds}{free:.0f} GiB free)")


def _embedder(name: str) -> Diagnosis:
    from huggingface_hub import try_to_load_from_cache

    try:
        here = Path(name).is_dir() or isinstance(try_to_load_from_cache(name, "config.json"), str)
    except ValueError:
        return Diagnosis("note", "embedder", f"{name} is neither a folder nor a model's name")
    if here:
        return Diagnosis("ok", "embedder", f"{name} is on this machine")
    return Diagnosis("note", "embedder", f"{name} will be downloaded on first use")
