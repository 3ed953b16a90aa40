"""`fmlbench extend`, `fork` and `rescore`, which make new runs from stored ones."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

from typer import Argument, Option

from fmlbench.cli.options import StoreOption
from fmlbench.cli.resume import run_in_turn
from fmlbench.cli.run_options import (
    BaseUrlOption,
    MaxCostOption,
    MaxTimeOption,
    MaxTokensOption,
    ModelOption,
    MovedAgentOption,
    MovedTaskOption,
    NameOption,
    PriceOption,
    RunArgument,
    SandboxOption,
    SettingsOption,
    WorkersOption,
    given,
    parse_settings,
)
from fmlbench.errors import InputError
from fmlbench.terminal import note

StepsOption = Annotated[
    int, Option("--steps", metavar="N", min=1, help="Steps in all, the inherited ones included.")
]


def extend(
    run: RunArgument,
    steps: StepsOption,
    max_time: MaxTimeOption = None,
    max_tokens: MaxTokensOption = None,
    max_cost: MaxCostOption = None,
    task: MovedTaskOption = None,
    agent: MovedAgentOption = None,
    workers: WorkersOption = None,
    base_url: BaseUrlOption = None,
    sandbox: SandboxOption = None,
    store: StoreOption = None,
) -> None:
    """Continue a finished run to more steps. Tables then count the longer run only."""
    from fmlbench.scheduler.deriving import plan_extend
    from fmlbench.store.layout import Store
    from fmlbench.store.views import find_run

    opened = Store.open(store)
    changes = given(max_time=max_time, max_tokens=max_tokens, max_cost=max_cost)
    changes |= given(steps=steps, workers=workers, base_url=base_url, sandbox=sandbox)
    run_in_turn(opened, [plan_extend(opened, find_run(opened, run), task, agent, **changes)], store)


def fork(
    run: RunArgument,
    step: Annotated[int, Option(metavar="K", min=0, help="The last step to inherit.")],
    steps: StepsOption,
    agent: Annotated[
        str | None, Option("--agent", metavar="AGENT", help="Who goes on. Default: the run's own.")
    ] = None,
    model: ModelOption = None,
    settings: SettingsOption = None,
    base_url: BaseUrlOption = None,
    price: PriceOption = None,
    name: NameOption = None,
    study: Annotated[str | None, Option(metavar="LABEL", help="Default: the run's own.")] = None,
    max_time: MaxTimeOption = None,
    max_tokens: MaxTokensOption = None,
    max_cost: MaxCostOption = None,
    task: MovedTaskOption = None,
    workers: WorkersOption = None,
    sandbox: SandboxOption = None,
    store: StoreOption = None,
) -> None:
    """Start a new run from a run's first steps, perhaps with another agent, model or setting."""
    from fmlbench.scheduler.deriving import plan_fork
    from fmlbench.store.layout import Store
    from fmlbench.store.views import find_run

    opened, params = Store.open(store), parse_settings(settings)
    changes = given(max_time=max_time, max_tokens=max_tokens, max_cost=max_cost, study=study)
    changes |= given(steps=steps, workers=workers, sandbox=sandbox)
    changes |= given(model=model, base_url=base_url, price=price)
    job = plan_fork(opened, find_run(opened, run), step, task, agent, params, name, **changes)
    run_in_turn(opened, [job], store)


def rescore(
    runs: Annotated[
        list[str] | None, Argument(metavar="RUN...", help="Ids, the starts of ids, or latest.")
    ] = None,
    study: Annotated[
        str | None,
        Option(metavar="LABEL", help="Each run of this study that is on an earlier version."),
    ] = None,
    task: MovedTaskOption = None,
    sandbox: SandboxOption = None,
    store: StoreOption = None,
) -> None:
    """Score the logged code again on the task's present version, with no model call."""
    from fmlbench.scheduler.deriving import plan_rescore, plan_study_rescore
    from fmlbench.scheduler.job import Job
    from fmlbench.store.layout import Store
    from fmlbench.store.views import find_run

    if bool(runs) == (study is not None):
        raise InputError("Name the runs to rescore, or a study with --study, but not both.")
    opened, changes = Store.open(store), given(sandbox=sandbox)
    plans: list[Callable[[], Job]]
    if study is None:
        run_ids = dict.fromkeys(find_run(opened, run) for run in runs or ())
        plans = [partial(plan_rescore, opened, each, task, **changes) for each in run_ids]
    elif not (plans := plan_study_rescore(opened, study, task, **changes)):
        return note(f"No finished run of the study {study!r} is on an earlier version of its task.")
    run_in_turn(opened, (plan() for plan in plans), store, several=len(plans) > 1)


COMMANDS = [extend, fork, rescore]
