"""A step before it runs: what an agent may change, and the events that describe the change."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from fmlbench.diffs import Edits, Files, edits_between, unified_diff, with_edits
from fmlbench.digests import digest
from fmlbench.evaluation.scoring import Outcome
from fmlbench.events import EditRefused, Event, FileEdited, StepStarted
from fmlbench.lab.types import Step
from fmlbench.task.prepared import MAX_FILE_BYTES, PreparedTask
from fmlbench.task.source import is_editable

MAX_FILES = 1000
_MAX_PATH_BYTES = 1024
_MAX_NAME_BYTES = 255
_ODD_CHARACTER = re.compile("[\x00-\x1f\x7f\\\\\ud800-\udfff]")


@dataclass(frozen=True)
class ProposedStep:
    """A candidate that has been given its number and checked, and is yet to run."""

    number: int
    parent: Step
    idea: str
    edits: Edits
    refusals: Mapping[str, str]  # why each path that is at fault is so
    rejection: str | None = None  # where there is no edit to speak of

    @property
    def files(self) -> Files:
        return self.parent.files if self.refusals else with_edits(self.parent.files, self.edits)

    @property
    def hash(self) -> str:
        """A digest of what decides the outcome. The idea's wording may differ on resume."""
        changes = {
            path: text for path, text in self.edits.items() if text != self.parent.files.get(path)
        }
        return digest([self.parent.number, changes, self.rejection is not None])

    def opening_events(self, rng_position: int | None) -> list[Event]:
        """Return the event that starts the step, and one for each file that it changes."""
        started = StepStarted(
            step=self.number,
            parent_step=self.parent.number,
            idea=self.idea,
            proposal_hash=self.hash,
            rng_position=rng_position,
        )
        if not self.refusals:
            return [started, *edit_events(self.number, self.parent.files, self.files)]
        refused = (
            EditRefused(
                step=self.number,
                path=path[:4096],
                content=None if text is None else text[:MAX_FILE_BYTES],
                reason=self.refusals.get(path),
            )
            for path, text in list(self.edits.items())[:MAX_FILES]
        )
        return [started, *refused]

    def rejection_events(self) -> list[Event]:
        """Return the events that end the step if nothing is to run, and otherwise none."""
        faults = [f"{path[:200]!r} {why}" for path, why in list(self.refusals.items())[:10]]
        reason = self.rejection or "; ".join(faults)
        return Outcome.rejected(reason).events(self.number, self.files) if reason else []


def checked_edits(files: Edits) -> Edits:
    """Check the types of what an agent passed as `files`, and spell its paths in one way."""
    if not isinstance(files, Mapping):
        raise TypeError(f"files must map each path to its text, not be a {type(files).__name__}")
    for path, text in files.items():
        if not isinstance(text, str | None):
            raise TypeError(f"The text of {path} must be a str or None, not {type(text).__name__}")
    return {os.fsdecode(path).removeprefix("./"): text for path, text in files.items()}


def edit_events(step: int, before: Files, after: Files) -> list[FileEdited]:
    """Return an event for each file that differs."""
    return [
        FileEdited(
            step=step,
            path=path,
            change="add" if path not in before else "modify" if path in after else "delete",
            diff=unified_diff(path, before.get(path), text),
            content=text,
        )
        for path, text in edits_between(before, after).items()
    ]


class EditScope:
    """Judges an edit from its paths and text alone, before anything is written."""

    def __init__(self, task: PreparedTask) -> None:
        self._spec = task.spec
        self._source = task.snapshot
        self._protected = set(self._source.paths) - task.editable_files.keys()
        self._source_folders = {up for path in self._source.paths for up in _folders_above(path)}

    def refusals(self, edits: Edits, parent_files: Files) -> dict[str, str]:
        """Return each path that may not be edited so, with the reason."""
        if len(edits) > MAX_FILES + len(parent_files):
            return {next(iter(edits)): f"is one of more than {MAX_FILES} new files in one step"}
        files = set(with_edits(parent_files, edits))
        folders = {up for path in files for up in _folders_above(path)}
        reasons = {}
        for path, text in edits.items():
            reason = _malformed(path) or self._out_of_scope(path, files, folders)
            if text is not None:
                reason = reason or _unstorable(text)
            elif path not in parent_files:
                reason = reason or "does not exist, so it cannot be deleted"
            if reason:
                reasons[path] = reason
        return reasons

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


def _unstorable(text: str) -> str | None:
    try:
        size = len(text.encode())
    except UnicodeEncodeError:
        return "holds a lone surrogate, which UTF-8 cannot store"
    return f"is larger than {MAX_FILE_BYTES:,} bytes" if size > MAX_FILE_BYTES else None
