"""A copy of the source that a program edits in place, and its reading as a step."""

import hashlib
import os
import stat
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from fmlbench.diffs import edits_between
from fmlbench.execution.workspace import Workspace
from fmlbench.external.untrusted import FolderEntry, entries
from fmlbench.keys import known_secrets
from fmlbench.lab.lab import Lab
from fmlbench.lab.types import Step
from fmlbench.task.prepared import MAX_FILE_BYTES, PreparedTask
from fmlbench.task.source import is_editable

MAX_NEW_NAMES = 100_000
MAX_NEW_BYTES = 64 * 2**20


@dataclass
class Contents:
    """What a working copy held at one moment."""

    files: dict[str, str] = field(default_factory=dict)  # the editable ones
    tampered: dict[str, str | None] = field(default_factory=dict)  # protected, and changed
    faults: list[str] = field(default_factory=list)  # why it makes no edit at all
    left_out: list[str] = field(default_factory=list)  # new, and not editable text

    def same_as(self, step: Step) -> bool:
        return not self.tampered and not self.faults and self.files == step.files


class WorkingCopy:
    """A work tree that starts with one step's code, and is read back as another's."""

    def __init__(self, task: PreparedTask, workspace: Workspace, step: Step) -> None:
        self.task = task
        self._workspace = workspace
        self._folders = {str(up) for path in task.snapshot.paths for up in Path(path).parents}
        self._most_names = MAX_NEW_NAMES + len(task.snapshot.paths) + len(self._folders)
        self._most_bytes = MAX_NEW_BYTES + sum(map(len, task.editable_files.values()))
        self.folder = workspace.tree
        self.checkout(step)
        self._protected = {
            entry.path: (entry.status, _fingerprint(entry))
            for entry in self._entries()
            if entry.path in task.snapshot and entry.path not in task.editable_files
        }

    def checkout(self, step: Step) -> None:
        """Leave that step's code and nothing else. Only while no untrusted program is at work."""
        self._workspace.checkout(dict.fromkeys(self.task.editable_files) | dict(step.files))

    def read(self) -> Contents:
        contents, missing, size = Contents(), set(self._protected), 0
        try:
            for entry in self._entries():
                missing.discard(entry.path)
                size += self._add(entry, contents)
                if size > self._most_bytes:
                    return Contents(faults=[f"the copy has grown by over {MAX_NEW_BYTES:,} bytes"])
        except OSError as error:
            return Contents(faults=[f"the copy cannot be read: {error}"])
        contents.tampered |= dict.fromkeys(sorted(missing))
        return contents

    def _entries(self) -> Iterator[FolderEntry]:
        def enter(path: str) -> bool:  # not what tools keep for themselves
            scratch = os.path.basename(path).startswith((".", "__pycache__"))
            return path in self._folders or not scratch

        return entries(self.folder, self._most_names, enter)

    def _add(self, entry: FolderEntry, contents: Contents) -> int:
        """Sort one file into `contents`, and return the number of bytes kept."""
        path, plain = entry.path, stat.S_ISREG(entry.status.st_mode)
        if path in self._protected:
            if self._intact(entry):
                return 0
            text = contents.tampered[path] = (_text(entry) or "") if plain else ""
        elif not is_editable(self.task.spec, path):
            contents.left_out.append(path)
            return 0
        elif plain and (found := _text(entry)) is not None:
            text = contents.files[path] = found
        else:
            if not plain:
                contents.faults.append(f"{path!r} is a link, or otherwise no plain file")
            elif path in self.task.editable_files:
                contents.faults.append(f"{path!r} is not UTF-8 of at most {MAX_FILE_BYTES:,} bytes")
            else:
                contents.left_out.append(path)
            return 0
        # Code is logged as it is, so a key in it would stay in the store for good.
        if text != self.task.editable_files.get(path):
            contents.faults += [
                f"{path!r} holds the {name[1:-1]}"
                for name, key in known_secrets().items()
                if key in text
            ]
        return len(text)

    def _intact(self, entry: FolderEntry) -> bool:
        (then, fingerprint), now = self._protected[entry.path], entry.status
        if (now.st_size, stat.S_IFMT(now.st_mode)) != (then.st_size, stat.S_IFMT(then.st_mode)):
            return False
        return now.st_ctime_ns == then.st_ctime_ns or _fingerprint(entry) == fingerprint


def _text(entry: FolderEntry) -> str | None:
    with entry.open() as file:
        data = file.read(MAX_FILE_BYTES + 1)
    try:
        return data.decode() if len(data) <= MAX_FILE_BYTES else None
    except UnicodeDecodeError:
        return None


def _fingerprint(entry: FolderEntry) -> str:
    if stat.S_ISLNK(entry.status.st_mode):
        return entry.link_target()
    digest, left = hashlib.sha256(), entry.status.st_size
    with entry.open() as file:
        while chunk := file.read(min(left, 2**20)):  # it may be growing
            digest.update(chunk)
            left -= len(chunk)
    return digest.hexdigest()


def take_step(lab: Lab, contents: Contents, idea: str, parent: Step | None = None) -> Step:
    """Spend a step on what the copy holds. By default the parent is the most similar step."""
    parent = parent or _nearest(lab, contents.files)
    if contents.faults:
        return lab.reject("; ".join(fault[:300] for fault in contents.faults[:10]), parent, idea)
    return lab.step(contents.tampered | edits_between(parent.files, contents.files), parent, idea)


def steps_that_ran(lab: Lab) -> list[Step]:
    return [step for step in (lab.baseline, *lab.steps) if step.status != "rejected"]


def _nearest(lab: Lab, files: Mapping[str, str]) -> Step:
    """Return the latest of the steps whose code differs from `files` in the fewest lines."""

    def lines_apart(step: Step) -> int:
        apart = 0
        for path in files.keys() | step.files.keys():
            if (ours := files.get(path, "")) != (theirs := step.files.get(path, "")):
                lines = Counter(ours.split("\n"))
                lines.subtract(theirs.split("\n"))
                apart += sum(map(abs, lines.values())) or 1
        return apart

    return min(reversed(steps_that_ran(lab)), key=lines_apart)
