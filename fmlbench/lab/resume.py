"""A run as its log describes it, and whether the present task and agent can continue it."""

import json
import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from fmlbench.errors import FmlbenchError, InputError
from fmlbench.events import RunStarted
from fmlbench.keys import known_secrets, with_secrets, without_secrets
from fmlbench.lab.inheritance import Inheritance
from fmlbench.lab.options import AgentIdentity, RunOptions
from fmlbench.llm.endpoint import MUTATOR
from fmlbench.places import StrPath
from fmlbench.store.imported import was_imported
from fmlbench.store.layout import Store
from fmlbench.store.logs import stored_rows
from fmlbench.store.rows import event_of
from fmlbench.store.verify import verified
from fmlbench.store.views import open_views
from fmlbench.task.draws import Draw
from fmlbench.task.loading import TASK_FILE, Task, find_task
from fmlbench.task.prepared import PreparedTask
from fmlbench.terminal import one_line, warn

# The rest decide what the run is, and stay as it began.
_CHANGEABLE = {"agent_hash", "agent_source", "base_url", "network", "sandbox", "workers"}


@dataclass(frozen=True)
class LoggedRun:
    """A run of fmlbench's own, known by its first event."""

    run_id: str
    started: RunStarted
    imported: bool  # then its log may be a stranger's

    @classmethod
    def read(cls, store: Store, run_id: str) -> "LoggedRun":
        started = event_of(next(verified(stored_rows(store, run_id), run_id)))
        if not isinstance(started, RunStarted) or started.origin != "native":
            raise InputError(f"{run_id} was not run by fmlbench, so it cannot be run again.")
        return cls(run_id, started, was_imported(store, run_id))

    @property
    def threads(self) -> int | None:
        """The threads that each candidate had. In a log of format 1 there may be no limit."""
        logged = str(_field(self.started.hardware, "threads"))
        return int(logged) or None if logged.isdecimal() else None

    @property
    def draw(self) -> Draw:
        """The run's draws, which it keeps in any store."""
        return Draw(self.started.draw, self.started.secret_id, self.started.fresh_draws_key)

    @property
    def inheritance(self) -> Inheritance:
        return Inheritance(**self._settings().get("inheritance", {}))

    def known_options(self) -> RunOptions:
        """Return the run's options, as far as a log without transcripts has them."""
        if self._settings():
            return self.options_with({})
        fields = self.started.model_dump(include=set(RunOptions.model_fields), exclude_none=True)
        fields.pop("sandbox", None)
        return RunOptions.checked(**fields, steps=self.started.steps_assigned, threads=self.threads)

    def confirm_seeds(self, options: RunOptions) -> int:
        """Return the fresh seeds that the run began with. One that had none must ask for any."""
        return self.started.confirm_seeds or options.confirm or 0

    def options_with(self, changes: dict[str, Any]) -> RunOptions:
        """Return the run's own options with these changes, and refuse any that it cannot take."""
        if not (settings := self._settings()):
            raise InputError(f"Run {self.run_id} came without transcripts, so it cannot go on.")
        own = RunOptions.checked(**{"threads": self.threads} | settings["options"])
        if self.imported:  # only the user may choose to confine its code less
            changes = {"sandbox": "auto"} | changes
        options = RunOptions.checked(**own.model_dump() | changes)
        for name in changes.keys() - _CHANGEABLE:
            if getattr(options, name) != getattr(own, name):
                raise InputError(
                    f"Run {self.run_id} began with {name}={getattr(own, name)!r}, and keeps it."
                )
        return options

    def ask_for_places(self, changes: Mapping[str, Any], agent: str | None = None) -> None:
        """Refuse to send a key to a server, or to run `agent`, on the word of a stranger's log."""
        if not self.imported:
            return
        options = self.options_with({})
        asked = [f"--agent {shlex.quote(agent)}"] if agent else []
        if options.base_url and not changes.get("base_url"):
            asked.append(f"--base-url {shlex.quote(options.base_url)}")
        if asked:
            params = f", with the parameters {options.params}" if options.params else ""
            raise self._untrusted(" ".join(asked) + params)

    def _untrusted(self, options: str) -> InputError:
        shown = one_line(without_secrets(options, known_secrets()), 2000)
        return InputError(
            f"Run {self.run_id} was imported, so its log may not choose what runs here or where "
            f"your keys go. It names {shown}. If you trust that, give the same options yourself, "
            "or else your own."
        )

    def task(self, given: StrPath | None = None, option: str = "--task") -> Task:
        """Find the run's task where it was, or at `given`, which the user sets with `option`."""
        profile = self.started.profile or ""
        if given is not None:
            return find_task(given, profile)
        try:
            found = find_task(self._settings().get("task", self.started.task), profile)
        except InputError as error:
            raise InputError(f"{error} If the task has moved, name it with {option}.") from None
        # Its preparation runs unconfined, and before its version can be checked.
        if self.imported and not found.is_built_in and _is_another_users(found):
            raise self._untrusted(f"{option} {shlex.quote(str(found.folder))}")
        return found

    def check_task(self, task: PreparedTask) -> None:
        """Refuse a task whose scores would not be comparable with the run's."""
        parts: Any = self.started.task_files
        if not task.version.continues(self.started.task_version, parts):
            if task.declares_revision:
                logged = _field(self.started.task_spec, "revision")
                self._check_revision(f"the task {task.spec.name}", logged, task.spec.revision)
            raise FmlbenchError(
                f"The task's version has changed since run {self.run_id} began. This differs: "
                f"{task.version.differences(parts)}. Put it back as it was, or start a new run."
            )
        if task.environment.packages != self.started.task_packages:
            warn(f"the task's packages have changed since run {self.run_id} began.")

    def check_agent(self, agent: AgentIdentity) -> None:
        """Refuse another revision of fmlbench's own code, and warn of a change in the user's."""
        started = self.started
        if agent.revision and started.agent_hash:  # a program with its own main loop logs neither
            self._check_revision(started.agent, started.agent_revision, agent.revision)
        unchanged = started.agent_hash in (agent.hash, agent.format_1_hash)
        used_it = unchanged or started.proposer_revision
        if agent.proposer_revision and used_it and self._has_prompts_of_the_proposer(agent):
            self._check_revision("the proposer", started.proposer_revision, agent.proposer_revision)
        if not unchanged:
            warn(f"the agent's code has changed since run {self.run_id} began; the log says so.")

    def warn_of_other_hardware(self, present: object) -> None:
        if present != self.started.hardware:
            warn(f"run {self.run_id} measured its baseline on other hardware; the log says so.")

    def _has_prompts_of_the_proposer(self, agent: AgentIdentity) -> bool:
        """Tell whether the run's calls may be the proposer's, which no other revision repeats.

        The mutator edits alike in every revision. An agent that only uses `apply_reply` writes its
        own prompts, and if a reply is now read otherwise, the replay notices at that step.
        """
        names_it = any(b"Proposer" in file.path.read_bytes() for file in agent.files)
        return names_it and self.started.model != MUTATOR

    def _check_revision(self, subject: str, logged: int | None, present: int) -> None:
        then = logged or 1  # a log of format 1 names none
        if then != present:
            release = _field(self.started.packages, "fmlbench")
            raise FmlbenchError(
                f"Run {self.run_id} began with revision {then} of {subject}, and this fmlbench has "
                f"revision {present}. Its log stays readable. To resume or rerun it, use fmlbench "
                f"{release}."
            )

    def _settings(self) -> dict[str, Any]:
        return dict(json.loads(with_secrets(json.dumps(self.started.settings or {}))))


def refuse_extended(store: Store, run_id: str) -> None:
    """Raise InputError for a run that a sweep has extended, whose further steps would not count."""
    with open_views(store) as db:
        longer = db.execute("SELECT extended_by FROM runs WHERE run_id = ?", [run_id]).fetchone()
    if longer and longer[0]:
        raise InputError(
            f"Run {run_id} has been extended as run {longer[0]}, which counts in its place. "
            "Resume that one, or exclude it first."
        )


def _is_another_users(task: Task) -> bool:
    return (task.folder / TASK_FILE).stat().st_uid not in (0, os.getuid())


def _field(logged: object, name: str) -> Any:
    return logged.get(name) if isinstance(logged, dict) else None
