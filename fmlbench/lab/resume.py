"""A run as its log describes it, to be resumed or run again."""

import json
from collections import deque
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from fmlbench.errors import FmlbenchError, InputError
from fmlbench.events import RunStarted
from fmlbench.execution.machine import hardware
from fmlbench.keys import with_keys
from fmlbench.lab.options import RunOptions
from fmlbench.places import StrPath
from fmlbench.store.journal import Journal
from fmlbench.store.layout import Store
from fmlbench.store.logs import stored_rows
from fmlbench.store.rows import event_of
from fmlbench.store.verify import verified
from fmlbench.task.loading import Task, find_task
from fmlbench.task.prepared import PreparedTask
from fmlbench.terminal import warn

# The rest decide what the run is, and stay as it began.
_CHANGEABLE = {"agent_hash", "agent_source", "base_url", "sandbox", "workers"}


@dataclass(frozen=True)
class LoggedRun:
    run_id: str
    started: RunStarted

    @classmethod
    def read(cls, store: Store, run_id: str) -> "LoggedRun":
        started = event_of(next(verified(stored_rows(store, run_id), run_id)))
        if not isinstance(started, RunStarted) or started.origin != "native":
            raise InputError(f"{run_id} was not run by fmlbench, so it cannot be run again.")
        return cls(run_id, started)

    @property
    def _settings(self) -> dict[str, Any]:
        return dict(json.loads(with_keys(json.dumps(self.started.settings or {}))))

    def options_with(self, changes: dict[str, Any]) -> RunOptions:
        if not self._settings:
            raise InputError(f"Run {self.run_id} came without transcripts, so it cannot go on.")
        own = RunOptions.checked(**self._settings["options"])
        options = RunOptions.checked(**own.model_dump() | changes)
        for name in changes.keys() - _CHANGEABLE:
            if getattr(options, name) != getattr(own, name):
                raise InputError(
                    f"Run {self.run_id} began with {name}={getattr(own, name)!r}, and keeps it."
                )
        return options

    def task(self, given: StrPath | None = None) -> Task:
        if given is not None:
            return find_task(given)
        place = self._settings.get("task", self.started.task)
        try:
            return find_task(place)
        except InputError as error:
            raise InputError(f"{error} If the task has moved, name it with --task.") from None

    def check_same(self, task: PreparedTask) -> None:
        if str(task.version) != self.started.task_version:
            parts: Any = self.started.task_files
            raise FmlbenchError(
                f"The task's version has changed since run {self.run_id} began. This differs: "
                f"{task.version.differences(parts)}. Put it back as it was, or start a new run."
            )
        if task.environment.packages != self.started.task_packages:
            warn(f"the task's packages have changed since run {self.run_id} began.")

    def warn_of_changes(self, options: RunOptions) -> None:
        if options.agent_hash != self.started.agent_hash:
            warn(f"the agent's code has changed since run {self.run_id} began; the log says so.")
        if hardware() != self.started.hardware:
            warn(f"run {self.run_id} measured its baseline on other hardware; the log says so.")


def already_finished(store: Store, run_id: str) -> bool:
    """Also seals a run that was killed between its last event and its sealing."""
    if store.sealed(run_id).exists():
        store.journal(run_id).unlink(missing_ok=True)
        return True
    with closing(Journal(store, run_id)) as journal:
        last = deque(journal.rows(), maxlen=1)[0]
        if finished := (last["type"], last.get("status")) == ("run_ended", "finished"):
            journal.seal()
    return finished
