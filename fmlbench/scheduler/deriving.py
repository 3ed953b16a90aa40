"""Plans `extend`, `fork` and `rescore`. All that can be checked is, before the new log begins."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from fmlbench.agents.loading.registry import Agent
from fmlbench.derived.extend import begin_extension, check_extensible, check_has_room
from fmlbench.derived.fork import begin_fork, check_forkable
from fmlbench.derived.rescore import begin_rescoring, check_rescorable
from fmlbench.derived.source import SourceRun
from fmlbench.errors import FmlbenchError
from fmlbench.lab.attempt import task_place
from fmlbench.lab.options import RunOptions
from fmlbench.lab.resume import LoggedRun
from fmlbench.llm.endpoint import shares_server
from fmlbench.llm.settings import split_params
from fmlbench.places import StrPath
from fmlbench.scheduler.continuing import agent_of, check_entry, continued_options
from fmlbench.scheduler.job import Job
from fmlbench.scheduler.planning import plan_resume
from fmlbench.store.layout import Store
from fmlbench.store.views import open_views
from fmlbench.task.loading import find_task
from fmlbench.task.prepared import PreparedTask, prepare_task

_CHOSEN = "study = $study AND task = coalesce($task, task) AND NOT excluded"
# The latest run of each line of extensions and rescorings, if the tables would count it.
_LATEST_OF_A_STUDY = f"""
SELECT run_id, task, profile, task_version FROM runs
WHERE {_CHOSEN} AND origin = 'native' AND NOT superseded AND has_result(status, stop_reason)
    AND run_id NOT IN (
        SELECT rescored_from FROM runs WHERE rescored_from IS NOT NULL AND NOT excluded
    )
ORDER BY task, started_at
"""
_STOPPED = f"""
SELECT run_id FROM runs WHERE {_CHOSEN} AND rescored_from IS NOT NULL AND status = 'interrupted'
"""


def plan_extend(
    store: Store, run_id: str, task: StrPath | None, agent: str | None, **changes: Any
) -> Job:
    """Begin the longer run. `changes` are options of `RunOptions.checked`, `steps` among them."""
    source = SourceRun.read(store, run_id)
    check_extensible(source)
    found = agent_of(source.logged, agent, changes)
    own = continued_options(source.logged, found).model_dump() | {"agent": source.agent}
    options = RunOptions.checked(**own | changes)
    check_has_room(source, options)
    check_entry(found, options)
    try:
        source.logged.check_agent(found.identity)
    except FmlbenchError as error:
        raise FmlbenchError(f"{error} `fmlbench fork` goes on with today's agent.") from None
    prepared = _same_task(source.logged, task)
    extended = begin_extension(source, options, task_place(prepared))
    return Job(store, prepared.folder, options, found.identity, extended, loaded=found)


def plan_fork(
    store: Store,
    run_id: str,
    step: int,
    task: StrPath | None,
    agent: str | None,
    params: Mapping[str, Any],
    name: str | None = None,
    **changes: Any,
) -> Job:
    """Begin the fork. What is not given stays as the run had it."""
    source = SourceRun.read(store, run_id)
    check_forkable(source, step, changes["steps"])
    found = agent_of(source.logged, agent, changes)
    before = source.logged.options_with({})
    is_same_agent = found.source == before.agent_source or found.identity.hash == before.agent_hash
    own = before.model_dump() | _model_options(before, found, changes)
    is_same_model = own["model"] and own["model"] == changes.get("model", own["model"])
    of_agent, of_model = split_params(before.params)
    kept = of_agent if is_same_agent else {}
    if is_same_model and not found.program:
        kept |= of_model
    resolved = found.resolve_params(kept | dict(params))
    own |= {
        "agent": name or (source.agent if is_same_agent else found.name),
        "agent_source": found.source,
        "agent_hash": found.identity.hash,
        "agent_isolation": found.isolation,
        "network": found.network(resolved),
        "params": resolved,
    }
    options = RunOptions.checked(**own | changes)
    check_entry(found, options)
    prepared = _same_task(source.logged, task)
    fork = begin_fork(source, step, options, found.identity, task_place(prepared))
    return Job(store, prepared.folder, options, found.identity, fork, loaded=found)


def _model_options(before: RunOptions, agent: Agent, changes: Mapping[str, Any]) -> dict[str, None]:
    """Return the options of the run's model that do not pass to a fork with these changes."""
    if not agent.uses_model:
        return dict.fromkeys(("model", "base_url", "price"))
    if (model := changes.get("model", before.model)) == before.model:
        return {}
    same_server = shares_server(model, before.model, before.base_url)
    return dict.fromkeys(("price",) if same_server else ("base_url", "price"))


def plan_rescore(store: Store, run_id: str, task: StrPath | None, **changes: Any) -> Job:
    """Measure the baseline on the task's present version, and begin the rescored run."""
    source = SourceRun.read(store, run_id)
    check_rescorable(source)
    own = source.logged.known_options().model_dump() | {"agent": source.agent, "sandbox": "auto"}
    options = RunOptions.checked(**own | changes)
    prepared = _prepared(source.logged, task)
    return Job(store, prepared.folder, options, None, begin_rescoring(source, prepared, options))


def plan_study_rescore(
    store: Store, study: str, task: StrPath | None, **changes: Any
) -> list[Callable[[], Job]]:
    """Return how to plan each rescoring that a study lacks, or has left unfinished.

    With `task`, only the runs on that task are taken.
    """
    chosen = {"study": study, "task": None if task is None else find_task(task).spec.name}
    with open_views(store) as db:
        stopped = [run_id for (run_id,) in db.execute(_STOPPED, chosen).fetchall()]
        latest = db.execute(_LATEST_OF_A_STUDY, chosen).fetchall()
    return [
        *(
            partial(plan_resume, store, run_id, task, **changes)
            for run_id in stopped
            if LoggedRun.read(store, run_id).inheritance.rescoring
        ),
        *(
            partial(plan_rescore, store, run_id, task, **changes)
            for run_id in _outdated_runs(store, latest, task)
        ),
    ]


def _outdated_runs(store: Store, runs: list[tuple[str, ...]], task: StrPath | None) -> list[str]:
    """List those of a study's latest runs that are not on their task's present version."""
    present: dict[tuple[str, str], PreparedTask] = {}
    outdated = []
    for run_id, name, profile, version in runs:
        if (name, profile) not in present:
            present[name, profile] = _prepared(LoggedRun.read(store, run_id), task)
        if str(present[name, profile].version) != version:
            outdated.append(run_id)
    return outdated


def _prepared(logged: LoggedRun, moved: StrPath | None) -> PreparedTask:
    return prepare_task(logged.task(moved), logged.started.profile or "", logged.started.draw)


def _same_task(logged: LoggedRun, moved: StrPath | None) -> PreparedTask:
    prepared = _prepared(logged, moved)
    try:
        logged.check_task(prepared)
    except FmlbenchError as error:
        hint = f"`fmlbench rescore {logged.run_id}` brings the run to the present version first."
        raise FmlbenchError(f"{error} {hint}") from None
    return prepared
