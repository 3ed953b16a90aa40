"""`fmlbench run`."""

from contextlib import closing
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from fmlbench.cli.options import StoreOption
from fmlbench.cli.run_options import (
    BaseUrlOption,
    DrawOption,
    MaxCostOption,
    MaxTimeOption,
    MaxTokensOption,
    ModelOption,
    NameOption,
    PriceOption,
    SandboxOption,
    SettingsOption,
    parse_settings,
)


def run(
    task: Annotated[
        str, Argument(metavar="TASK", help="A name from `fmlbench tasks`, or a task's folder.")
    ],
    agent: Annotated[
        str,
        Argument(
            metavar="AGENT",
            help="A name from `fmlbench agents`, file.py:function or package.module:function.",
        ),
    ],
    steps: Annotated[int, Option(metavar="N", min=0, help="Steps for each run.")] = 100,
    rounds: Annotated[int, Option(metavar="N", min=1, max=10_000, help="Independent runs.")] = 1,
    seed: Annotated[int, Option(metavar="N", min=0, help="Round r, from 0, uses seed + r.")] = 0,
    jobs: Annotated[int, Option(metavar="N", min=1, help="Runs at once.")] = 1,
    workers: Annotated[int, Option(metavar="N", min=1, help="Candidates of one run at once.")] = 1,
    threads: Annotated[
        int | None,
        Option(metavar="N", min=1, help="For each candidate. Default: $OMP_NUM_THREADS, or 1."),
    ] = None,
    model: ModelOption = None,
    base_url: BaseUrlOption = None,
    price: PriceOption = None,
    settings: SettingsOption = None,
    profile: Annotated[
        str, Option(metavar="NAME", help="The task's size: small or full.")
    ] = "small",
    feedback: Annotated[
        Literal["val", "test"], Option(help="The score that the agent sees.")
    ] = "val",
    sandbox: SandboxOption = "auto",
    max_time: MaxTimeOption = None,
    max_tokens: MaxTokensOption = None,
    max_cost: MaxCostOption = None,
    name: NameOption = None,
    study: Annotated[str | None, Option(metavar="LABEL", help="A label to group runs by.")] = None,
    store: StoreOption = None,
    confirm: Annotated[
        int | None,
        Option(
            metavar="N",
            min=0,
            help="Fresh seeds to score the result on. Default: 3 from 20 steps on, else 0.",
        ),
    ] = None,
    draw: DrawOption = None,
) -> None:
    """Run an agent on a task."""
    from fmlbench.cli.display.live import RunDisplay, conclude
    from fmlbench.execution.machine import default_threads
    from fmlbench.scheduler.planning import plan_run
    from fmlbench.store.layout import Store

    scheduler = plan_run(
        Store.open(store),
        task,
        agent,
        jobs=jobs,
        rounds=rounds,
        seed=seed,
        name=name,
        params=parse_settings(settings),
        model=model,
        base_url=base_url,
        price=price,
        steps=steps,
        profile=profile,
        feedback=feedback,
        workers=workers,
        threads=threads or default_threads(),
        sandbox=sandbox,
        max_time=max_time,
        max_tokens=max_tokens,
        max_cost=max_cost,
        study=study,
        confirm=confirm,
        draw=draw,
    )
    with closing(RunDisplay(several=rounds > 1, store=scheduler.store)) as display:
        scheduler.run(display)
    raise Exit(conclude(scheduler.store, display, scheduler.interrupted, store))


COMMANDS = [run]
