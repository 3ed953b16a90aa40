"""From what a user asked for to jobs, checked before anything is set up."""

from typing import Any

from fmlbench.agents.loading.registry import Agent, find_agent
from fmlbench.errors import InputError
from fmlbench.lab.options import RunOptions
from fmlbench.lab.resume import LoggedRun
from fmlbench.llm.endpoint import MUTATOR, find_endpoint, provider_of
from fmlbench.llm.prices import has_price
from fmlbench.places import StrPath
from fmlbench.scheduler.job import Job
from fmlbench.store.layout import Store


def plan_runs(agent: Agent, *, rounds: int = 1, seed: int = 0, **given: Any) -> list[RunOptions]:
    """The options of each round. `given` is for `options_for`."""
    planned = [options_for(agent, seed=seed + n, round=n, **given) for n in range(rounds)]
    check_can_run(agent, planned[0])
    return planned


def options_for(
    agent: Agent, *, name: str | None = None, params: dict[str, Any] | None = None, **options: Any
) -> RunOptions:
    """`options` are further fields of `RunOptions`."""
    return RunOptions.checked(
        agent=name or agent.name,
        agent_source=agent.source,
        agent_hash=agent.identity.hash,
        agent_isolation=agent.isolation,
        params=agent.resolve_params(params or {}),
        **options,
    )


def resuming_job(
    store: Store, run_id: str, task: StrPath | None = None, agent: str | None = None, **changes: Any
) -> Job:
    """`task` and `agent` say where those are now, if they have moved."""
    logged = LoggedRun.read(store, run_id)
    source = agent or logged.options_with({}).agent_source
    if source is None:
        raise InputError(
            f"Run {run_id} belongs to a program with its own main loop. Continue it there, with "
            f'fmlbench.open_lab(resume="{run_id}").'
        )
    found = find_agent(source)
    changes |= {"agent_source": found.source, "agent_hash": found.identity.hash}
    options = logged.options_with(changes)
    check_can_run(found, options)
    return Job(store, logged.task(task).folder, options, resume=run_id)


def check_can_run(agent: Agent, options: RunOptions) -> None:
    model = options.model
    agent.check(options)
    # To an outside program the model is a label, as is a name with no provider to any agent.
    if agent.isolation == "in_process" and provider_of(model):
        find_endpoint(model, options.base_url)
    needs_a_list_price = options.max_cost_usd and model not in (None, MUTATOR) and not options.price
    if needs_a_list_price and (options.model_is_self_hosted or not has_price(model)):
        raise InputError(
            f"--max-cost needs the price of {model}, which is not known. Give it with --price."
        )
