"""Finds the agent and the options with which a logged run goes on."""

import shlex
from collections.abc import Mapping
from typing import Any

from fmlbench.agents.loading.registry import Agent, find_agent, registered_agents
from fmlbench.errors import InputError
from fmlbench.lab.options import RunOptions
from fmlbench.lab.resume import LoggedRun
from fmlbench.llm.preflight import check_server
from fmlbench.scheduler.grid import Entry
from fmlbench.store.imported import was_imported
from fmlbench.store.layout import Store
from fmlbench.terminal import one_line


def agent_of(
    store: Store, logged: LoggedRun, given: str | None, changes: Mapping[str, Any]
) -> Agent:
    """Load the agent that the user names, or else the run's own."""
    options = logged.options_with({})
    if was_imported(store, logged.run_id):
        _ask_for_places(logged.run_id, options, given, changes)
    if (source := given or options.agent_source) is None:
        raise InputError(
            f"Run {logged.run_id} belongs to a program with its own main loop. Continue it there, "
            f'with fmlbench.open_lab(resume="{logged.run_id}"), or name an agent with --agent.'
        )
    return find_agent(source)


def _ask_for_places(
    run_id: str, options: RunOptions, agent: str | None, changes: Mapping[str, Any]
) -> None:
    """Refuse to run a program, or to send a key to a server, on the word of a stranger's log."""
    asked, source = [], options.agent_source
    if source and not agent and (source not in registered_agents() or find_agent(source).program):
        asked.append(f"--agent {shlex.quote(source)}")
    if options.base_url and not changes.get("base_url"):
        asked.append(f"--base-url {shlex.quote(options.base_url)}")
    if asked:
        params = f", with the parameters {options.params}" if options.params else ""
        raise InputError(
            f"Run {run_id} was imported, so its log may not choose what runs here or where your "
            f"keys go. It names {one_line(' '.join(asked) + params, 2000)}. If you trust that, "
            "give the same options yourself, or else your own."
        )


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
