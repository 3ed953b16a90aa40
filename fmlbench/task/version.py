"""Computes a task's version, which decides whose scores can be compared.

A user's task is known by the bytes of all that can decide a score. A built-in task is known by its
declared revision, its editable files, its data and any commit, so that its own code can be tidied.
"""

import contextlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fmlbench.digests import digest
from fmlbench.errors import InputError
from fmlbench.places import cache_folder, cpu_scale, is_trial
from fmlbench.task.data import RawData
from fmlbench.task.image import Image, find_image
from fmlbench.task.loading import TASK_FILE, Task
from fmlbench.task.patches import LADDERS
from fmlbench.task.requirements import requirement_lines
from fmlbench.task.source import SourceFiles, is_editable
from fmlbench.task.spec import DEFAULT_PROFILE, FOLDER_ADVICE, TaskSpec
from fmlbench.task.walking import fingerprint, walk, walk_through_links
from fmlbench.terminal import first_few, note

_PRIVATE = "private/"
_IMAGE = "(image)"
_NOTES_AND_LOGS = (".md", ".log", ".out", "~")
# They differ between machines. What they hold is hashed, or for an interpreter, logged.
_LOCAL_PLACES = {
    "source": {"path", "git", "links"},
    "environment": {"interpreter", "image"},
    "data": {"__all__": {"path"}},
}
# The parts that each built-in task had in format 1, by the digest of what revision 1 declares.
_FORMAT_1 = Path(__file__).with_name("format_1.json")


class TaskVersion:
    """A task's version, which `str()` gives.

    `parts` has a digest of each file's bytes, so that a change can be named.
    """

    def __init__(self, task: Task, source: SourceFiles, raw: RawData) -> None:
        self.raw = raw
        self.source = source
        self.image = find_image(task)
        self._files = _judging_files(task, source, self.image)
        self._stamps = {name: _stamp(path) for name, path in self._files.items()}
        self.parts = {name: _content(path) for name, path in self._files.items()}
        self.parts[TASK_FILE] = digest(deciding_settings(task.spec, _LOCAL_PLACES))
        self.parts["(source)"] = source.contents
        self.parts["(requirements)"] = digest(requirement_lines(task, source))
        chosen_here = _variable_parts(task.spec) | raw.version_parts
        if self.image:
            chosen_here[_IMAGE] = self.image.digest
            self._task, self._image_stamp = task, _stamp(self.image.path)
        self.parts |= chosen_here
        identity = _declared_parts(task, source) if task.declares_revision else self.parts
        self._version = _version_of(identity | chosen_here)

    def __str__(self) -> str:
        return self._version

    def continues(self, version: str | None, parts: Mapping[str, str]) -> bool:
        """Tell whether a run that logged this version and these parts can go on with this task."""
        if version == self._version:
            return True
        # Format 1 left the notes and logs in private/ out, so nothing is known of those.
        unlogged = self.parts.keys() - parts.keys()
        if not all(name.endswith(_NOTES_AND_LOGS) for name in unlogged):
            return False
        return version == _version_of({n: p for n, p in self.parts.items() if n not in unlogged})

    def edited_since(self) -> list[str]:
        """List the files that are no longer as they were hashed. Quick while none is touched."""
        edited = [
            name
            for name, path in self._files.items()
            if _stamp(path) != self._stamps[name] and _content(path) != self.parts[name]
        ]
        image = self.image
        if not image or _stamp(image.path) == self._image_stamp:
            return edited
        is_same = image.path.exists() and find_image(self._task) == image
        return edited if is_same else [*edited, str(image.path)]

    def differences(self, other: Mapping[str, str]) -> str:
        """Name the parts that differ from `other`."""
        return first_few(sorted({name for name, _ in self.parts.items() ^ other.items()}))


def deciding_settings(spec: TaskSpec, left_out: Any) -> dict[str, Any]:
    """Return what the task file says that can decide a score, but for the keys `left_out`.

    It is parsed and has no defaults, so that neither a comment nor a key added by a later release
    changes the version. It holds the data's checksums.
    """
    settings = spec.model_dump(mode="json", exclude_defaults=True, exclude=left_out)
    settings.pop("integrity", None)
    for data in settings.get("data", []):
        for key in FOLDER_ADVICE:
            data.pop(key, None)
        if isinstance(data.get("url"), list):  # so that a further address keeps the version
            data["url"] = data["url"][0]
    for key in ("preload", "preload_variables"):
        _drop(settings, ["environment", key])
    for name in spec.profile:
        _drop(settings, ["profile", name, "best_known"])
        _drop(settings, ["profile", name, "folder"])
    # A profile's table counts even if nothing is left in it, unless it is the default one alone.
    tables: dict[str, Any] = {name: {} for name, each in spec.profile.items() if not each.folder}
    if tables.keys() - {DEFAULT_PROFILE}:
        settings["profile"] = tables | settings.get("profile", {})
    return settings


def _drop(table: dict[str, Any], path: list[str]) -> None:
    """Remove a nested key, with the tables that hold nothing else."""
    key, *deeper = path
    if not deeper:
        table.pop(key, None)
    elif inner := table.get(key):
        _drop(inner, deeper)
        if not inner:
            del table[key]


def announce_change(task: Task, version: TaskVersion) -> None:
    """Tell the user of a new version, which a stray file can make too, before the tables do."""
    if task.declares_revision:
        return
    key = digest([str(task.folder), version.raw.profile])[:20]
    memo = cache_folder() / "versions" / f"{key}.json"
    with contextlib.suppress(OSError, ValueError):
        if not (changed := version.differences(json.loads(memo.read_text()))):
            return
        note(
            f"{task.spec.name} has a new version, since this changed: {changed}. "
            "Runs of different versions are not pooled."
        )
    memo.parent.mkdir(parents=True, exist_ok=True)
    memo.write_text(json.dumps(version.parts))


def _version_of(parts: Mapping[str, str]) -> str:
    return digest(parts)[:16]


def _variable_parts(spec: TaskSpec) -> dict[str, str]:
    """Return the environment variables that are set, of those that change the task."""
    parts = {"(FMLBENCH_TRIAL)": "1"} if is_trial() else {}
    if spec.has_cpu_budget and cpu_scale() != 1:
        parts["(FMLBENCH_CPU_SCALE)"] = f"{cpu_scale():g}"
    return parts


def _judging_files(task: Task, source: SourceFiles, image: Image | None) -> dict[str, Path]:
    """List the files that preparation and the scorer may read, by their names in the task."""
    in_source = {*source.files.values(), *source.withheld.values()}
    origin = task.place(task.spec.source.git) if task.spec.source.git else None

    def counts(name: str, path: Path) -> bool:
        if origin and task.folder in origin.parents and origin in path.parents:
            return False
        if image and path.resolve() == image.path:
            return False
        if name.startswith(_PRIVATE):
            return not (name.startswith(f"{LADDERS}/") and name.endswith(".patch"))
        if name.partition("/")[0] in task.spec.profile_folders:
            return False
        is_aside = name == TASK_FILE or name.startswith(".") or name.endswith(_NOTES_AND_LOGS)
        return not is_aside and path not in in_source

    files = {name: path for name, path in walk_through_links(task.folder) if counts(name, path)}
    for shared in task.spec.uses:
        if not (folder := task.place(shared)).is_dir():
            raise InputError(f"`uses` names {folder}, which is no folder. Fix task.toml.")
        files |= {f"{shared}/{name}": path for name, path in walk(folder)}
    return files | {f"(source) {name}": path for name, path in source.withheld.items()}


def _declared_parts(task: Task, source: SourceFiles) -> dict[str, str]:
    """Return what identifies a built-in task. Revision 1 keeps the version of format 1."""
    spec = task.spec
    editable = {n: fingerprint(path) for n, path in source.files.items() if is_editable(spec, n)}
    checksums = {data.name: data.sha256 for data in spec.data}
    commit = [spec.source.commit] if spec.source.commit else []
    declared = digest([spec.name, spec.revision, editable, checksums, *commit])
    return dict(json.loads(_FORMAT_1.read_bytes()).get(declared, {"(declared)": declared}))


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_ctime_ns


def _content(path: Path) -> str:
    return fingerprint(path.resolve()) if path.is_file() else "absent"
