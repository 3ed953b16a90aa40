"""Finds the agent and the options with which a logged run goes on."""

from collections.abc import Mapping
from typing import Any

from fmlbench.agents.loading.registry import Agent, find_agent, registered_agents
from fmlbench.errors import InputError
from fmlbench.lab.options import RunOptions
from fmlbench.lab.resume import LoggedRun
from fmlbench.llm.preflight import check_server
from fmlbench.scheduler.grid import Entry


def agent_of(logged: LoggedRun, given: str | None, changes: Mapping[str, Any]) -> Agent:
    """Load the agent that the user names, or else the run's own."""
    if (source := given or logged.options_with({}).agent_source) is None:
        raise InputError(
            f"Run {logged.run_id} belongs to a program with its own main loop. Continue it there, "
            f'with fmlbench.open_lab(resume="{logged.run_id}"), or name an agent with --agent.'
        )
    is_trusted = given or (source in registered_agents() and not find_agent(source).program)
    logged.ask_for_places(changes, None if is_trusted else source)
    return find_agent(source)


def continued_options(logged: LoggedRun, agent: Agent, **changes: Any) -> RunOptions:
    """Return the run's own options for the agent as it is now, with the user's changes."""
    network = agent.network(logged.options_with({}).params)
    now = {"agent_source": agent.source, "agent_hash": agent.identity.hash, "network": network}
    return logged.options_with(changes | now)


def check_entry(agent: Agent, options: RunOptions) -> None:
    """Raise InputError for all that is known to stop the run, or that its server says at once."""
    entry = Entry(agent, options)
    entry.check_can_run()
    if entry.endpoint:
        check_server(entry.endpoint)
