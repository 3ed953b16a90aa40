"""Puts what a run is doing into words, and a running stage's output into lines."""

import time
from collections import Counter

from fmlbench.store.activity import Activity
from fmlbench.terminal import duration, last_line, last_state

_LONGEST_LINE = 10_000


def activity_line(activity: Activity) -> str:
    """Say what is under way and for how long, with a provider's error or the last line printed."""
    waited = duration(max(0, time.time() - activity.since))
    line = f"step {activity.step}, {activity.doing}, {waited}"
    latest = activity.problem or last_line(activity.output)
    return f"{line}: {latest}" if latest else line


def stage_of(activity: Activity) -> str:
    """Return the name under which a running command will be logged."""
    return "score" if activity.doing == "the scorer" else activity.doing.removeprefix("stage ")


class StageLines:
    """Gives each line of one command's output once: as it comes, and then the rest from the log."""

    def __init__(self) -> None:
        self._printed = 0
        self._open_line = ""
        self._given: Counter[int] = Counter()  # by hash, since a stage may print for days

    def new(self, activity: Activity) -> list[str]:
        """Return the lines that have been completed since the last call."""
        fresh, self._printed = activity.printed - self._printed, activity.printed
        missed = fresh - len(activity.output)
        if missed > 0:
            self._open_line = ""
        text = activity.output[-fresh:] if fresh > 0 else ""
        *whole, rest = (self._open_line + text).split("\n")
        self._open_line = rest[-_LONGEST_LINE:]
        lines = list(filter(None, map(last_state, whole)))
        self._given.update(map(hash, lines))
        return [f"[... {missed:,} characters ...]", *lines] if missed > 0 else lines

    def rest(self, *streams: str | None) -> list[str]:
        """Return what follows the last line given, in each of the ended command's streams."""
        rest = []
        for stream in streams:
            unseen: list[str] = []
            for line in filter(None, map(last_state, (stream or "").split("\n"))):
                if self._given[hash(line)]:
                    self._given[hash(line)] -= 1
                    unseen = []
                else:
                    unseen.append(line)
            rest += unseen
        return rest
