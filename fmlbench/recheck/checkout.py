"""Writes a logged step's whole repository into a folder, with a script that scores it."""

import os
from pathlib import Path

from fmlbench.errors import FmlbenchError, InputError
from fmlbench.execution.workspace import remove
from fmlbench.lab.edits import EditScope
from fmlbench.places import StrPath
from fmlbench.recheck.logged_step import StoredRun
from fmlbench.recheck.run_script import write_run_script
from fmlbench.task.loading import Task
from fmlbench.task.prepared import PreparedTask, prepare_task
from fmlbench.terminal import warn


def check_out(run: StoredRun, step: int, folder: Path, moved_task: StrPath | None) -> Path:
    """Fill a new or empty folder with this step's repository, and return the path of its script."""
    logged = run.logged
    found = logged.task(moved_task)
    _check_place(folder, found)
    task = prepare_task(found, logged.started.profile or "", logged.started.draw)
    version = _version_to_expect(run, task)
    # The log may be a stranger's, and the task may have changed.
    for path, why in EditScope(task).refusals(run.code[step], task.editable_files).items():
        raise FmlbenchError(
            f"Step {step} of run {logged.run_id} edits {path!r}, which {why}. "
            "`fmlbench show --patch` prints its changes."
        )
    folder.mkdir(parents=True, exist_ok=True)
    try:
        _write_files(task, run.code[0].keys() - run.code[step].keys(), run.code[step], folder)
        return write_run_script(folder, run, step, task, version)
    except BaseException:  # half a repository must not pass for a whole one
        for written in list(folder.iterdir()):
            remove(written)
        raise


def _check_place(folder: Path, task: Task) -> None:
    if os.path.lexists(folder) and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a new or empty folder.")
    if folder.is_dir() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty. Name a new or empty folder.")
    for own in (task.folder, *map(task.place, task.spec.source.folders)):
        if folder.resolve().is_relative_to(own):
            raise InputError(
                f"{folder} lies within {own}, so its files would become part of the task. "
                "Name a folder outside it."
            )


def _version_to_expect(run: StoredRun, task: PreparedTask) -> str:
    """Return the version of the task on which the step has its score, and warn if it is gone."""
    started = run.logged.started
    parts = started.task_files if isinstance(started.task_files, dict) else {}
    logged_parts = {name: str(part) for name, part in parts.items()}
    if task.version.continues(started.task_version, logged_parts):
        return str(task.version)
    warn(
        f"the task has changed since run {run.logged.run_id} began. This differs: "
        f"{task.version.differences(logged_parts)}. The step's files are laid over the task's "
        "present source, and may score otherwise."
    )
    return started.task_version or ""


def _write_files(task: PreparedTask, deleted: set[str], code: dict[str, str], folder: Path) -> None:
    source = task.snapshot
    source.check_out(folder.resolve(), (path for path in source.paths if path not in deleted))
    for path, text in code.items():  # a file of the source keeps its mode
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(text.encode())
