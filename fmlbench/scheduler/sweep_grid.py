"""From a sweep file to the cells of its grid."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pydantic import JsonValue

from fmlbench.agents.loading.registry import Agent, find_agent
from fmlbench.digests import canonical_json
from fmlbench.errors import FmlbenchError, InputError, suggest, unknown_name
from fmlbench.llm.endpoint import MUTATOR
from fmlbench.llm.settings import MODEL_PREFIX
from fmlbench.scheduler.grid import Cell, Entry, GridTask, cell_key
from fmlbench.scheduler.sweep_file import EntryTable, SweepFile, SweepSpec
from fmlbench.store.secret import new_secret
from fmlbench.task.data import RawData
from fmlbench.task.draws import DrawChoice, Draws, GetSecret
from fmlbench.task.loading import Task, find_task, registered_tasks
from fmlbench.task.source import collect_source
from fmlbench.task.version import TaskVersion

MOST_CELLS = 200_000


def cells_of(file: SweepFile, secret: GetSecret = new_secret) -> list[Cell]:
    """List the cells round by round, so that a sweep which stops early has whole rounds."""
    spec = file.spec
    try:
        if (count := _at_most(spec)) > MOST_CELLS:
            asked = f"{count:,}" if count <= 10**15 else "more than 10^15"
            raise InputError(f"It asks for {asked} runs, and a sweep may have {MOST_CELLS:,}.")
        entries, tasks = _entries(file), _tasks(file)
        profiles = {entry.options.profile for entry in entries}
        by_profile = {
            profile: [_grid_task(task, profile, spec.draw, secret) for task in tasks]
            for profile in profiles
        }
    except InputError as error:
        raise InputError(f"{file.path}: {error}") from None
    return [
        Cell(task, entry, number)
        for number in range(spec.rounds)
        for entry in entries
        for task in by_profile[entry.options.profile]
    ]


def _at_most(spec: SweepSpec) -> int:
    models = max(1, len(spec.models))
    entries = len(spec.agents) * models + sum(
        math.prod(map(len, table.axes.values())) * (1 if table.model else models)
        for table in spec.entry
    )
    return len(spec.tasks) * entries * spec.rounds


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


def _grid_task(task: Task, profile: str, draw: DrawChoice | None, secret: GetSecret) -> GridTask:
    if profile not in task.spec.profiles:
        raise unknown_name(f"profile of {task.spec.name}", profile, task.spec.profiles)
    task = task.at_profile(profile)
    draws = Draws.choose(task.spec, profile, draw, secret)
    try:
        raw = RawData(task.spec, profile)  # first, so that missing data stops any download
        version = TaskVersion(task, collect_source(task), raw)
    except FmlbenchError as error:
        return GridTask(task, profile, draws, None, error)
    return GridTask(task, profile, draws, version)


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
        for entry in _entries_of(spec, table, agents[table.agent]):
            other = entries.setdefault(cell_key(entry.fields), entry)
            if other.options != entry.options:
                raise InputError(
                    f"The tables could not tell two entries apart, both {entry.label}. Give one "
                    "of them another `name`."
                )
    return list(entries.values())


def _agent(file: SweepFile, written: str) -> Agent:
    """Find an agent, looking for its file beside the sweep file first."""
    path = written if written.endswith(".py") else written.rpartition(":")[0]
    beside = path.endswith(".py") and file.place(path).exists()
    return find_agent(str(file.place(written)) if beside else written)


def _takes(agent: Agent, key: str) -> bool:
    """Tell whether a top-level `set` key is meant for this agent."""
    if key.startswith(MODEL_PREFIX):
        return agent.uses_model and agent.isolation == "in_process"
    return agent.defaults is None or key in agent.defaults


def _entries_of(spec: SweepSpec, table: EntryTable, agent: Agent) -> Iterator[Entry]:
    """Yield an entry for each combination of a table's `grid`, with each of its models."""
    for key in table.grid:
        _check_axis(agent, key)
    fixed = {key: value for key, value in spec.set.items() if _takes(agent, key)} | table.set
    for values in itertools.product(*table.axes.values()):
        params = fixed | dict(zip(table.grid, values, strict=True))
        for entry in _with_each_model(spec, table, agent, params):
            yield replace(entry, varied=tuple(table.grid))


def _check_axis(agent: Agent, key: str) -> None:
    """Refuse a key of `grid` that would make entries which differ in name only."""
    if key.startswith(MODEL_PREFIX) and not _takes(agent, key):
        raise InputError(f"{agent.name} takes no settings of a model, so `grid` cannot vary {key}.")
    if key in (agent.defaults or ()):
        return
    if key in EntryTable.model_fields.keys() | {"models", "seed"}:
        cure = {"model": "List them in `models`", "seed": "`rounds` varies it"}.get(
            key.removesuffix("s"), "Write an [[entry]] for each value"
        )
        raise InputError(f"`grid` varies an agent's parameters, and {key} is none. {cure}.")


def _with_each_model(
    spec: SweepSpec, table: EntryTable, agent: Agent, params: dict[str, JsonValue]
) -> Iterator[Entry]:
    models: Sequence[str | None] = (spec.models if agent.uses_model else None) or [None]
    try:
        canonical_json(params)
    except ValueError:
        raise InputError("`set` and `grid` take no nan or inf.") from None
    for model in [table.model] if table.model else models:
        shared = spec.run_options()
        if not agent.uses_model or model == MUTATOR:
            shared = {key: shared[key] for key in shared.keys() - {"base_url", "price"}}
        given = shared | table.run_options()
        name = table.name or spec.name
        given |= {"name": name, "params": params, "model": model, "study": spec.study}
        given["draw"] = spec.draw
        yield Entry.of(agent, spec.rounds, seed=spec.seed, threads=spec.threads_each, **given)
