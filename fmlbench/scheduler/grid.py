"""From a sweep file to its cells: one run for each task, entry and round."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from fmlbench.agents.loading.registry import Agent, find_agent
from fmlbench.digests import canonical_json, digest
from fmlbench.errors import FmlbenchError, InputError, suggest, unknown_name
from fmlbench.keys import known_keys, without_keys
from fmlbench.lab.options import RunOptions
from fmlbench.llm.endpoint import MUTATOR
from fmlbench.llm.settings import MODEL_PREFIX
from fmlbench.scheduler.job import Job
from fmlbench.scheduler.planning import check_can_run, options_for
from fmlbench.scheduler.sweep_file import EntryTable, SweepFile, SweepSpec
from fmlbench.store.layout import Store
from fmlbench.task.data import RawData
from fmlbench.task.loading import Task, find_task, registered_tasks
from fmlbench.task.source import collect_source
from fmlbench.task.version import TaskVersion

MOST_CELLS = 200_000
# The fields of `run_started` that say which cell a run fills. No host or path is among them.
IDENTITY = (
    *("task", "task_version", "profile", "feedback", "agent", "params", "model", "seed", "study"),
    *("steps_assigned", "max_seconds", "max_tokens", "max_cost_usd"),
)


def cell_key(started: Mapping[str, Any]) -> str:
    return digest([started.get(name) for name in IDENTITY])


@dataclass(frozen=True, eq=False)
class Entry:
    agent: Agent
    options: RunOptions  # of round 0

    @property
    def may_pay(self) -> bool:
        return self.agent.uses_model and self.options.model != MUTATOR

    @property
    def label(self) -> str:
        return self.options.agent + (f" with {model}" if (model := self.options.model) else "")

    @cached_property
    def identity(self) -> dict[str, Any]:
        """As the log will have it."""
        params = without_keys(canonical_json(self.options.params), known_keys())
        return self.options.model_dump() | {"params": params, "steps_assigned": self.options.steps}

    def check(self, limit_usd: float | None) -> None:
        """All that `run` would refuse, such as a missing key. Only an entry with work needs it."""
        self._check(self.options)
        if limit_usd and self.may_pay:
            limited = self.options.model_copy(update={"max_cost_usd": limit_usd})
            self._check(limited, "max_total_cost cannot be kept, as --max-cost cannot: ")

    def _check(self, options: RunOptions, preface: str = "") -> None:
        try:
            check_can_run(self.agent, options)
        except InputError as error:
            raise InputError(f"{self.label}: {preface}{error}") from None


@dataclass(frozen=True, eq=False)
class Subject:
    """A task at one profile. Where its version cannot be had, `problem` says why."""

    task: Task
    profile: str
    version: TaskVersion | None
    problem: FmlbenchError | None = None

    @cached_property
    def identity(self) -> dict[str, str]:
        version = str(self.version)
        return {"task": self.task.spec.name, "task_version": version, "profile": self.profile}


@dataclass(frozen=True, eq=False)
class Cell:
    subject: Subject
    entry: Entry
    round: int

    @property
    def seed(self) -> int:
        return self.entry.options.seed + self.round

    @property
    def task(self) -> str:
        return self.subject.task.spec.name

    @property
    def label(self) -> str:
        return f"{self.entry.label} on {self.task}, seed {self.seed}"

    @property
    def identity(self) -> dict[str, Any]:
        return self.entry.identity | self.subject.identity | {"seed": self.seed}

    @cached_property
    def key(self) -> str:
        return cell_key(self.identity)

    def job(self, store: Store, resume: str | None) -> Job:
        assert self.subject.version
        options = self.entry.options.model_copy(update={"seed": self.seed, "round": self.round})
        folder, parts = self.subject.task.folder, self.subject.version.parts
        return Job(
            store,
            folder,
            options,
            resume,
            parts,
            {f.path: f.sha256 for f in self.entry.agent.identity.files},
        )


def cells_of(file: SweepFile) -> list[Cell]:
    """Round by round, so that a sweep which stops early has whole rounds to compare."""
    spec = file.spec
    try:
        if (count := _at_most(spec)) > MOST_CELLS:
            raise InputError(f"It asks for {count:,} runs, and a sweep may have {MOST_CELLS:,}.")
        entries, tasks = _entries(file), _tasks(file)
        profiles = {entry.options.profile for entry in entries}
        subjects = {profile: [_subject(task, profile) for task in tasks] for profile in profiles}
    except InputError as error:
        raise InputError(f"{file.path}: {error}") from None
    return [
        Cell(subject, entry, number)
        for number in range(spec.rounds)
        for entry in entries
        for subject in subjects[entry.options.profile]
    ]


def _at_most(spec: SweepSpec) -> int:
    pairs = (len(spec.agents) + len(spec.entry)) * max(1, len(spec.models))
    return len(spec.tasks) * pairs * spec.rounds


def _tasks(file: SweepFile) -> list[Task]:
    registered, tasks = registered_tasks(), dict[str, Task]()
    for written in file.spec.tasks:
        beside = written not in registered and file.place(written).exists()
        task = find_task(file.place(written) if beside else written)
        if (other := tasks.setdefault(task.spec.name, task)).folder != task.folder:
            raise InputError(
                f"{other.folder} and {task.folder} are both named {task.spec.name}. Rename one."
            )
    return list(tasks.values())


def _subject(task: Task, profile: str) -> Subject:
    if profile not in task.spec.profiles:
        raise unknown_name(f"profile of {task.spec.name}", profile, task.spec.profiles)
    try:
        version = TaskVersion(task, collect_source(task), RawData(task.spec, profile))
    except FmlbenchError as error:
        return Subject(task, profile, None, error)
    return Subject(task, profile, version)


def _entries(file: SweepFile) -> list[Entry]:
    spec = file.spec
    tables = [*(EntryTable(agent=agent) for agent in spec.agents), *spec.entry]
    agents = {written: _agent(file, written) for written in {table.agent: 0 for table in tables}}
    for key in spec.set:
        if not any(_takes(agent, key) for agent in agents.values()):
            known = {name for agent in agents.values() for name in agent.defaults or ()}
            raise InputError(f"No agent here has the parameter {key!r}. {suggest(key, known)}")
    entries: dict[str, Entry] = {}
    for table in tables:
        for entry in _with_each_model(spec, table, agents[table.agent]):
            other = entries.setdefault(cell_key(entry.identity), entry)
            if other.options != entry.options:
                raise InputError(
                    f"The tables could not tell two entries apart, both {entry.label}. Give one "
                    "of them another `name`."
                )
    return list(entries.values())


def _agent(file: SweepFile, written: str) -> Agent:
    path = written if written.endswith(".py") else written.rpartition(":")[0]
    beside = path.endswith(".py") and file.place(path).exists()
    return find_agent(str(file.place(written)) if beside else written)


def _takes(agent: Agent, key: str) -> bool:
    if key.startswith(MODEL_PREFIX):
        return agent.uses_model and agent.isolation == "in_process"
    return agent.defaults is None or key in agent.defaults


def _with_each_model(spec: SweepSpec, table: EntryTable, agent: Agent) -> Iterator[Entry]:
    models: Sequence[str | None] = (spec.models if agent.uses_model else None) or [None]
    params = {key: value for key, value in spec.set.items() if _takes(agent, key)} | table.set
    try:
        canonical_json(params)
    except ValueError:
        raise InputError("`set` takes no nan or inf.") from None
    for model in [table.model] if table.model else models:
        shared = spec.run_options()
        if not agent.uses_model or model == MUTATOR:
            shared = {key: shared[key] for key in shared.keys() - {"base_url", "price"}}
        given = shared | table.run_options()
        name = table.name or spec.name
        given |= {"name": name, "params": params, "model": model, "study": spec.study}
        options_for(agent, **given, seed=spec.seed + spec.rounds - 1)  # the last seed must fit too
        yield Entry(agent, options_for(agent, **given, seed=spec.seed))
