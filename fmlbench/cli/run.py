"""`fmlbench run`."""

import json
from typing import Annotated, Any, Literal

from typer import Argument, Option

from fmlbench.cli.options import StoreOption
from fmlbench.cli.run_options import SandboxOption
from fmlbench.errors import InputError


def run(
    task: Annotated[
        str, Argument(metavar="TASK", help="A name from `fmlbench tasks`, or a task's folder.")
    ],
    agent: Annotated[
        str, Argument(metavar="AGENT", help="A name from `fmlbench agents`, or file.py:function.")
    ],
    steps: Annotated[int, Option(metavar="N", min=0, help="Steps for each run.")] = 100,
    rounds: Annotated[int, Option(metavar="N", min=1, max=10_000, help="Independent runs.")] = 1,
    seed: Annotated[int, Option(metavar="N", min=0, help="Round r, from 0, uses seed + r.")] = 0,
    jobs: Annotated[int, Option(metavar="N", min=1, help="Runs at once.")] = 1,
    workers: Annotated[int, Option(metavar="N", min=1, help="Candidates of one run at once.")] = 1,
    model: Annotated[
        str | None,
        Option(
            metavar="PROVIDER/NAME",
            help="From openai, anthropic, gemini or openrouter; or mutator, which needs no key.",
        ),
    ] = None,
    base_url: Annotated[
        str | None, Option(metavar="URL", help="The model's server, if not its provider's own.")
    ] = None,
    price: Annotated[
        str | None, Option(metavar="IN,OUT", help="The model's dollars per million tokens.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        Option(
            "--set",
            metavar="KEY=VALUE",
            help="A parameter of the agent, or with model.KEY of its model. Repeatable.",
        ),
    ] = None,
    profile: Annotated[
        str, Option(metavar="NAME", help="The task's size: small or full.")
    ] = "small",
    feedback: Annotated[
        Literal["val", "test"], Option(help="The score that the agent sees.")
    ] = "val",
    sandbox: SandboxOption = "auto",
    max_time: Annotated[
        str | None, Option(metavar="DURATION", help="For each run, such as 90s or 1h30m.")
    ] = None,
    max_tokens: Annotated[
        int | None, Option(metavar="N", min=1, help="For each run, in and out.")
    ] = None,
    max_cost: Annotated[float | None, Option(metavar="USD", help="For each run.")] = None,
    name: Annotated[
        str | None, Option(metavar="LABEL", help="The agent's name in the tables.")
    ] = None,
    study: Annotated[str | None, Option(metavar="LABEL", help="A label to group runs by.")] = None,
    store: StoreOption = None,
) -> None:
    """Run an agent on a task."""
    from fmlbench.agents.loading.registry import find_agent
    from fmlbench.cli.display.live import follow
    from fmlbench.scheduler.job import Job
    from fmlbench.scheduler.planning import plan_runs
    from fmlbench.store.layout import Store
    from fmlbench.task.loading import find_task
    from fmlbench.task.prepared import prepare_task

    opened, found_task, found_agent = Store.open(store), find_task(task), find_agent(agent)
    rounds_options = plan_runs(
        found_agent,
        rounds=rounds,
        seed=seed,
        name=name,
        params=dict(map(_parse_setting, settings or [])),
        model=model,
        base_url=base_url,
        price=price,
        steps=steps,
        profile=profile,
        feedback=feedback,
        workers=workers,
        sandbox=sandbox,
        max_time=max_time,
        max_tokens=max_tokens,
        max_cost=max_cost,
        study=study,
    )
    prepare_task(found_task, profile)  # once, with progress shown, rather than by each job
    folder, files = found_task.folder, {f.path: f.sha256 for f in found_agent.identity.files}
    follow([Job(opened, folder, each, agent_files=files) for each in rounds_options], jobs, store)


def _parse_setting(setting: str) -> tuple[str, Any]:
    """A value is JSON where it reads as such, and text otherwise."""
    key, equals, text = (part.strip() for part in setting.partition("="))
    if not key or not equals:
        raise InputError(f"--set takes KEY=VALUE, not {setting!r}.")
    spelled = {"True": "true", "False": "false"}.get(text, text)
    if text[:1] == "." and text[1:].isdigit():
        spelled = "0" + text
    try:
        return key, json.loads(spelled, parse_constant=str)
    except ValueError:
        return key, text


COMMANDS = [run]
