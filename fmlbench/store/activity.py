"""What a live run is doing now, for those who watch it.

This is no part of the log. Each thing under way has a small file in the store's cache, which goes
when the thing ends. A run goes on if such a file cannot be written.
"""

import contextlib
import itertools
import json
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from fmlbench.keys import known_secrets, without_secrets
from fmlbench.store.layout import Store
from fmlbench.store.reading import has_writer


@dataclass(frozen=True)
class Activity:
    """One thing that a run is waiting for."""

    step: int
    doing: str  # such as "stage train", or "a reply from openai/gpt-5.4"
    since: float  # in seconds of the epoch
    problem: str | None = None  # a provider's error that is being waited out
    output: str = ""  # the latest part of what a stage has printed, to both streams
    printed: int = 0  # how many characters it has printed in all


class Announcement:
    """The files of one `Activity`. A stage's supervisor writes `output_file`."""

    def __init__(self, file: Path, step: int, doing: str) -> None:
        self._file = file
        self._fields = {"step": step, "doing": doing, "since": time.time()}
        self.output_file = file.with_suffix(".output")

    def write(self, problem: str | None = None) -> None:
        problem = problem and without_secrets(problem, known_secrets())
        draft = self._file.with_suffix(".draft")
        with contextlib.suppress(OSError):
            self._file.parent.mkdir(parents=True, exist_ok=True)
            draft.write_text(json.dumps(self._fields | {"problem": problem}))
            draft.replace(self._file)

    def remove(self) -> None:
        for file in (self._file, self.output_file):
            with contextlib.suppress(OSError):
                file.unlink()


class Announcer:
    """Tells watchers what one attempt at a run is doing."""

    def __init__(self, store: Store, run_id: str) -> None:
        self._folder = _folder(store, run_id)
        self._numbers = itertools.count()
        self.close()  # a killed attempt leaves its files

    @contextlib.contextmanager
    def doing(self, step: int, what: str) -> Iterator[Announcement]:
        announcement = Announcement(self._folder / f"{next(self._numbers)}.json", step, what)
        announcement.write()
        try:
            yield announcement
        finally:
            announcement.remove()

    def close(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)


def activities(store: Store, run_id: str) -> list[Activity]:
    """List what a run is doing now, the oldest first. A run that is not live does nothing."""
    found = []
    with contextlib.suppress(OSError):
        if has_writer(store.journal(run_id)):
            for file in _folder(store, run_id).glob("*.json"):
                with contextlib.suppress(OSError, TypeError, ValueError):  # it has just ended
                    found.append(_read(file))
    return sorted(found, key=lambda activity: activity.since)


def _read(file: Path) -> Activity:
    fields = json.loads(file.read_bytes())
    with contextlib.suppress(FileNotFoundError):
        fields |= json.loads(file.with_suffix(".output").read_bytes())
    return Activity(**fields)


def _folder(store: Store, run_id: str) -> Path:
    return store.cache / "live" / run_id
