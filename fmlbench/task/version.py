"""A task's version: a hash of all that decides its scores."""

import contextlib
import json
from collections.abc import Mapping
from pathlib import Path

from fmlbench.digests import digest
from fmlbench.errors import InputError
from fmlbench.places import cache_folder
from fmlbench.task.data import RawData
from fmlbench.task.environment import requirement_lines
from fmlbench.task.loading import TASK_FILE, Task
from fmlbench.task.source import SourceFiles
from fmlbench.task.walking import fingerprint, walk, walk_through_links
from fmlbench.terminal import note

_NOTES_AND_LOGS = (".md", ".log", ".out", "~")
# They differ between machines. What they hold is hashed, or for an interpreter, logged.
_LOCAL_PLACES = {"source": {"path", "git", "links"}, "environment": {"interpreter"}}


class TaskVersion:
    """`parts` has a digest for each part, so that a change can be named."""

    def __init__(self, task: Task, source: SourceFiles, raw: RawData) -> None:
        self.raw = raw
        in_source = set(source.files.values())
        origin = task.place(task.spec.source.git) if task.spec.source.git else None
        # A scorer may read any file in the task's folder.
        self._files = {
            name: path
            for name, path in walk_through_links(task.folder)
            if name != TASK_FILE
            and not name.endswith(_NOTES_AND_LOGS)
            and not (origin and task.folder in origin.parents and origin in path.parents)
            and (name.startswith("private/") or not (path in in_source or name.startswith(".")))
        }
        for shared in task.spec.uses:
            if not (folder := task.place(shared)).is_dir():
                raise InputError(f"`uses` names {folder}, which is no folder. Fix task.toml.")
            self._files |= {f"{shared}/{name}": path for name, path in walk(folder)}
        self._stamps = {name: _stamp(path) for name, path in self._files.items()}
        self.parts = {name: _content(path) for name, path in self._files.items()}
        # Parsed and without defaults, so that neither a comment nor a key added by a later release
        # changes the version. It holds the data's checksums.
        said = task.spec.model_dump(mode="json", exclude_defaults=True, exclude=_LOCAL_PLACES)
        self.parts[TASK_FILE] = digest(said)
        self.parts["(source)"] = source.contents
        self.parts["(requirements)"] = digest(requirement_lines(task))
        self.parts |= raw.version_parts

    def __str__(self) -> str:
        return digest(self.parts)[:16]

    def edited_since(self) -> list[str]:
        """The files that are no longer as they were hashed. Quick while none has been touched."""
        return [
            name
            for name, path in self._files.items()
            if _stamp(path) != self._stamps[name] and _content(path) != self.parts[name]
        ]

    def differences(self, other: Mapping[str, str]) -> str:
        names = sorted({name for name, _ in self.parts.items() ^ other.items()})
        return ", ".join(names[:8]) + f" and {len(names) - 8} more" * (len(names) > 8)


def announce_change(task: Task, version: TaskVersion) -> None:
    """A stray file makes a new version too, and the user should hear of it before the tables."""
    memo = (
        cache_folder() / "versions" / f"{digest([str(task.folder), version.raw.profile])[:20]}.json"
    )
    with contextlib.suppress(OSError, ValueError):
        if not (changed := version.differences(json.loads(memo.read_text()))):
            return
        note(
            f"{task.spec.name} has a new version, since this changed: {changed}. "
            "Runs of different versions are not pooled."
        )
    memo.parent.mkdir(parents=True, exist_ok=True)
    memo.write_text(json.dumps(version.parts))


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_ctime_ns


def _content(path: Path) -> str:
    return fingerprint(path.resolve()) if path.is_file() else "absent"
