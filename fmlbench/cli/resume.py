"""`fmlbench resume`."""

from contextlib import closing
from functools import partial
from typing import Annotated

from typer import Argument, Exit, Option

from fmlbench.cli.options import StoreOption
from fmlbench.cli.run_options import MovedTaskOption, SandboxOption
from fmlbench.terminal import note


def resume(
    run: Annotated[str, Argument(metavar="RUN", help="A run's id, the start of one, or latest.")],
    task: MovedTaskOption = None,
    agent: Annotated[
        str | None, Option(metavar="FILE", help="The agent's file, if it has moved.")
    ] = None,
    workers: Annotated[int | None, Option(metavar="N", min=1, help="Candidates at once.")] = None,
    base_url: Annotated[
        str | None, Option(metavar="URL", help="The model's server, if it has moved.")
    ] = None,
    sandbox: SandboxOption = None,
    store: StoreOption = None,
) -> None:
    """Continue an interrupted or failed run."""
    from fmlbench.cli.display.live import RunDisplay, conclude
    from fmlbench.execution.interrupts import termination_as_interrupt
    from fmlbench.scheduler.job import run_job
    from fmlbench.scheduler.planning import plan_resume
    from fmlbench.store.journal import seal_if_finished
    from fmlbench.store.layout import Store
    from fmlbench.store.views import find_run

    opened = Store.open(store)
    run_id = find_run(opened, run)
    if seal_if_finished(opened, run_id):
        note(f"Run {run_id} has finished already.")
        return
    given = {"workers": workers, "base_url": base_url, "sandbox": sandbox}
    changes = {name: value for name, value in given.items() if value is not None}
    job, interrupted = plan_resume(opened, run_id, task, agent, **changes), False
    try:
        with termination_as_interrupt(), closing(RunDisplay(several=False)) as display:
            run_job(job, partial(display.hear, None))
    except KeyboardInterrupt:
        interrupted = True
    raise Exit(conclude(opened, display, interrupted, store))


COMMANDS = [resume]
