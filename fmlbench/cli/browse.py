"""Defines the commands `fmlbench tasks`, `agents`, `runs` and `show`."""

import json
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from fmlbench.cli import options
from fmlbench.cli.option_groups import with_filters
from fmlbench.cli.query import store_to_read
from fmlbench.errors import InputError
from fmlbench.terminal import warn

if TYPE_CHECKING:
    from fmlbench.analysis.sql.run_filter import RunFilter

_RUNS = """
SELECT run_id, task, r.agent, r.model, seed, r.status, steps_executed, r.steps_assigned,
       baseline_val, selected_val AS best_val, started_at,
       study, params, task_version, r.profile, excluded_why AS excluded
FROM runs AS r JOIN outcomes USING (run_id) JOIN step_rates USING (run_id, task)
ORDER BY started_at
"""


def tasks(
    format: options.FormatOption = None,
    output: options.OutputOption = None,
    profile: Annotated[str, Option(metavar="NAME", help="Only tasks with this profile.")] = "small",
) -> None:
    """List the tasks, with the best test score that an honest edit is known to reach."""
    from fmlbench.cli.display.tables import Table, emit
    from fmlbench.task.loading import tasks_with

    specs = {name: task.spec for name, task in tasks_with(profile).items()}
    rows = [
        (
            name,
            spec.metric.name,
            spec.metric.goal,
            spec.description.strip().partition("\n")[0],
            spec.profiles[profile].best_known,
        )
        for name, spec in specs.items()
    ]
    emit(Table(("name", "metric", "goal", "description", "best_known"), rows), format, output)


def agents(format: options.FormatOption = None, output: options.OutputOption = None) -> None:
    """List the agents, with the parameters that --set changes."""
    from fmlbench.agents.loading.registry import find_agent, registered_agents
    from fmlbench.cli.display.tables import Table, emit

    rows = []
    for name in registered_agents():
        try:
            agent = find_agent(name)
        except InputError as error:  # one broken package must not hide every agent
            warn(f"the agent {name} is left out. {error}")
            continue
        defaults = (f"{key}={json.dumps(value)}" for key, value in (agent.defaults or {}).items())
        rows.append((agent.name, agent.summary, " ".join(defaults)))
    emit(Table(("name", "description", "parameters"), rows), format, output)


@with_filters
def runs(
    *,
    runs: "RunFilter",
    format: options.FormatOption = None,
    output: options.OutputOption = None,
    store: options.StoreOption = None,
) -> None:
    """List the runs in the store, oldest first."""
    from fmlbench.analysis.sql.connection import define_queries
    from fmlbench.cli.display.tables import emit
    from fmlbench.store.sql import QueryResult

    opened = store_to_read(store, output)
    with runs.open(opened) as db:
        define_queries(db, opened, ["outcomes", "step_rates"], embedder=None)
        emit(QueryResult(db, _RUNS), format, output)


def show(
    run: Annotated[str, Argument(help="A run's id, the start of one, or latest.")],
    step: Annotated[int | None, Option(min=0, help="One step; 0 is the baseline.")] = None,
    patch: Annotated[
        bool,
        Option(
            "--patch",
            help="Print the step, or else the selected step, as a patch on the task's source.",
        ),
    ] = False,
    store: options.StoreOption = None,
    conversation: Annotated[
        bool,
        Option(
            "--conversation",
            help="Print the prompts, replies and commands of the step, or else of every step.",
        ),
    ] = False,
    follow: Annotated[
        bool, Option("--follow", "-f", help="Print the run as it goes, with each stage's output.")
    ] = False,
) -> None:
    """Show a run's search tree, or one step's idea, diff, output and tokens."""
    from fmlbench.cli.display.show import show_run, show_step
    from fmlbench.store.layout import Store
    from fmlbench.store.views import find_run, open_views

    if sum([patch, conversation, follow]) > 1:
        raise InputError("Give only one of --patch, --conversation and --follow.")
    if follow and step is not None:
        raise InputError("--follow shows the whole run, so it takes no --step.")
    opened = Store.open(store)
    run_id = find_run(opened, run)
    if follow:
        from fmlbench.cli.display.follow import follow_run

        raise Exit(follow_run(opened, run_id))
    with open_views(opened, [run_id]) as db:
        if conversation:
            from fmlbench.cli.display.conversation import show_conversation

            show_conversation(db, step)
        elif patch:
            from fmlbench.cli.display.patch import show_patch

            show_patch(db, step)
        elif step is None:
            show_run(db)
        else:
            show_step(db, step)


COMMANDS = [tasks, agents, runs, show]
