"""What an agent may change, and the events that describe a change."""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath

from fmlbench.diffs import unified_diff
from fmlbench.events import FileEdited
from fmlbench.execution.snapshot import Snapshot
from fmlbench.lab.types import Edits
from fmlbench.task.prepared import MAX_FILE_BYTES
from fmlbench.task.source import is_editable
from fmlbench.task.spec import TaskSpec

MAX_FILES = 1000
_MAX_PATH_BYTES = 1024
_MAX_NAME_BYTES = 255
_ODD_CHARACTER = re.compile("[\x00-\x1f\x7f\\\\\ud800-\udfff]")


class Scope:
    """Judges an edit from its paths and text alone, before anything is written."""

    def __init__(self, spec: TaskSpec, source: Snapshot, editable_files: Mapping[str, str]) -> None:
        self._spec = spec
        self._source = source
        self._protected = set(source.paths) - editable_files.keys()
        self._source_folders = {up for path in source.paths for up in _folders_above(path)}

    def refusals(self, edits: Edits, parent_files: Mapping[str, str]) -> dict[str, str]:
        """Why each path that is at fault is so."""
        if len(edits) > MAX_FILES + len(parent_files):
            return {next(iter(edits)): f"is one of more than {MAX_FILES} new files in one step"}
        files = {path for path, text in {**parent_files, **edits}.items() if text is not None}
        folders = {up for path in files for up in _folders_above(path)}
        reasons = {
            path: _malformed(path)
            or self._out_of_scope(path, files, folders)
            or _unstorable(text)
            or (
                "does not exist, so it cannot be deleted"
                * (text is None and path not in parent_files)
            )
            for path, text in edits.items()
        }
        return {path: reason for path, reason in reasons.items() if reason}

    def _out_of_scope(self, path: str, files: set[str], folders: set[str]) -> str | None:
        above = _folders_above(path)
        if any(self._source.is_link(each) for each in [path, *above]):
            return "goes through a link"
        if path in self._protected or not is_editable(self._spec, path):
            return f"is protected; only {', '.join(self._spec.editable)} may be edited"
        if path in self._source_folders or (path in files and path in folders):
            return "is a folder"
        if any(up in files or up in self._source for up in above):
            return "lies below a file"
        return None


def _folders_above(path: str) -> list[str]:
    return [str(up) for up in PurePosixPath(path[:_MAX_PATH_BYTES]).parents][:-1]


def _malformed(path: str) -> str | None:
    parts = path.split("/")
    if path.startswith("/") or ".." in parts:
        return "is outside the repository"
    if _ODD_CHARACTER.search(path) or {"", ".", ".git"} & {part.lower() for part in parts}:
        return "is not a plain relative path"
    if (
        len(path.encode()) > _MAX_PATH_BYTES
        or max(len(p.encode()) for p in parts) > _MAX_NAME_BYTES
    ):
        return "is too long a path"
    return None


def _unstorable(text: str | None) -> str | None:
    try:
        size = len(text.encode()) if text else 0
    except UnicodeEncodeError:
        return "holds a lone surrogate, which UTF-8 cannot store"
    return f"is larger than {MAX_FILE_BYTES:,} bytes" if size > MAX_FILE_BYTES else None


def edit_events(step: int, before: Mapping[str, str], after: Mapping[str, str]) -> list[FileEdited]:
    return [
        FileEdited(
            step=step,
            path=path,
            change="add" if path not in before else "modify" if path in after else "delete",
            diff=unified_diff(path, before.get(path), after.get(path)),
            content=after.get(path),
        )
        for path in sorted(before.keys() | after.keys())
        if before.get(path) != after.get(path)
    ]
