"""Watches a candidate that runs outside any run's log, as a baseline does."""

import json
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from fmlbench.store.activity import Activity, Announcement
from fmlbench.store.activity_text import activity_line


class Watch:
    """Give `announce` to an `EvalRequest`. Another thread may then ask what is under way."""

    def __init__(self) -> None:
        self._current: tuple[Activity, Path] | None = None

    @contextmanager
    def announce(self, step: int, doing: str) -> Iterator[Announcement]:
        with tempfile.TemporaryDirectory(prefix="fmlbench-", ignore_cleanup_errors=True) as folder:
            announcement = Announcement(Path(folder, "now.json"), step, doing)
            self._current = Activity(step, doing, time.time()), announcement.output_file
            try:
                yield announcement
            finally:
                self._current = None

    def now(self) -> Activity | None:
        if not (current := self._current):
            return None
        activity, output_file = current
        with suppress(FileNotFoundError):
            return replace(activity, **json.loads(output_file.read_bytes()))
        return activity

    def lines(self) -> list[str]:
        """Return the `details` for a progress bar."""
        return [activity_line(now)] if (now := self.now()) else []
