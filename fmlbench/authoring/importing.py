"""Turns a task of an official checkout into one of ours."""

import contextlib
import os
import re
import shlex
import shutil
import stat
from pathlib import Path
from typing import Any

import tomli_w

from fmlbench.adapters.official.checkout import RECORDED_FOLDER, TASKS_FOLDER, OfficialTask
from fmlbench.adapters.official.known_tasks import warn_if_unsound
from fmlbench.authoring.large_data import large_data
from fmlbench.authoring.scaffold import require_empty, task_name
from fmlbench.authoring.step_downloads import provide_downloads
from fmlbench.errors import InputError
from fmlbench.git import GitFailed, local_git
from fmlbench.task.interpreters import locate, named_interpreter
from fmlbench.task.loading import TASK_FILE, Task, load_task
from fmlbench.task.walking import walk_through_links
from fmlbench.terminal import warn
from fmlbench.text import decode_output

_OFFICIAL_TIMEOUT = 2400
_RESULTS = "results_tmp"
_LEFT_BY_RUNS = [f"{_RESULTS}/", "model_checkpoint/"]


def import_task(task: OfficialTask, folder: Path, python: str | None) -> Task:
    """Write the task's file and scripts into the empty `folder`. Its repository stays in place."""
    require_empty(folder)
    config = task.config
    for name in config.target_files:
        if not (task.repository / name).is_file():
            raise InputError(f"{task.repository} lacks the target file {name}. Set it up again.")
    _warn_of_edits(task)
    warn_if_unsound(task.name)
    scripts = _script_folders(task)
    spec = {
        "name": task_name(task.folder),
        "description": task.description,
        "editable": config.target_files,
        "source": {"path": str(task.repository), "exclude": _LEFT_BY_RUNS, "links": _links(task)},
        "environment": _environment(task, python),
        "metric": _metric(task),
        "stage": [
            _stage("val", config.val_command),
            _stage("test", f"rm -rf {_RESULTS} && {config.test_command}"),
        ],
        "result": _result(task),
    }
    for origin in scripts:
        _copy_scripts(origin, folder / TASKS_FOLDER / origin.name)
    provide_downloads(spec, task, scripts, folder)
    (folder / TASK_FILE).write_text(tomli_w.dumps(spec, multiline_strings=True), encoding="utf-8")
    return load_task(folder)


def _script_folders(task: OfficialTask) -> list[Path]:
    """List the task's own folder, and the other tasks' folders that its commands name."""
    commands = f"{task.config.val_command} {task.config.test_command}"
    named = (task.folder.parent / name for name in re.findall(rf"{TASKS_FOLDER}/(\w+)", commands))
    return sorted({task.folder, *filter(Path.is_dir, named)})


def _copy_scripts(origin: Path, copy: Path) -> None:
    for name, path in walk_through_links(origin):
        # The recorded results hold the baseline's test score, which no candidate should read.
        if not name.startswith(f"{RECORDED_FOLDER}/") and path.exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy / name)
            # Writable, or a command's second `cp` of it would fail.
            (copy / name).chmod(path.stat().st_mode | stat.S_IWUSR)


def _links(task: OfficialTask) -> dict[str, str]:
    """Link everything that the official commands reach by a relative path, at that same path."""
    repository = task.repository
    links = {os.path.relpath(task.checkout / TASKS_FOLDER, repository): TASKS_FOLDER}
    # The first two levels are workspace/<task>, and what lies above is other tasks'.
    parts = Path(os.path.relpath(repository, task.checkout)).parts
    for depth in range(2, len(parts)):
        for path in sorted(task.checkout.joinpath(*parts[:depth]).glob("[!.]*")):
            if path.name != parts[depth] and path.exists():
                links[os.path.relpath(path, repository)] = str(path)
    inside = large_data(repository, task.config.target_files, _LEFT_BY_RUNS)
    return links | {name: str(repository / name) for name in inside}


def _environment(task: OfficialTask, python: str | None) -> dict[str, str]:
    """Return [environment]: the interpreter `python` if given, or else the task's conda one."""
    if python is None:
        return {"conda": task.config.conda_env}
    named_interpreter(python, Path.cwd())
    return {"interpreter": locate(python, Path.cwd())}


def _metric(task: OfficialTask) -> dict[str, Any]:
    """Return [metric], with the name and range that the task's imported results get too."""
    metric: dict[str, Any] = {"name": task.scale.metric, "goal": task.scale.goal}
    if limits := task.scale.range():
        metric |= {"best": limits.best, "worst": limits.worst}
    return metric


def _stage(split: str, command: str) -> dict[str, Any]:
    run = f"bash -c {shlex.quote(command)}"
    return {"name": split, "split": split, "run": run, "timeout": _OFFICIAL_TIMEOUT}


def _result(task: OfficialTask) -> dict[str, Any]:
    transform = {"transform": "neg_log10"} if task.scale.is_logarithmic else {}
    places = {
        split: {"file": f"{_RESULTS}/{split}_info.json", "key": task.result_key}
        for split in ("val", "test")
    }
    return {"adapter": "fml", **transform, **places}


def _warn_of_edits(task: OfficialTask) -> None:
    """Warn of an uncommitted change, such as an official run that was killed leaves behind."""
    if not (task.repository / ".git").exists():
        return
    git = local_git(task.repository)(no_optional_locks=True)
    with contextlib.suppress(GitFailed):
        listing = git.diff("HEAD", "--", *task.config.target_files, name_only=True)
        if changed := decode_output(listing).splitlines():
            warn(
                f"{changed[0]} in {task.repository} has uncommitted changes, which become part "
                "of the baseline. `git stash` there removes them."
            )
