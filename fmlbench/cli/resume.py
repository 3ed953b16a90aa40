"""`fmlbench resume`."""

from collections.abc import Iterable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from typer import Exit

from fmlbench.cli.options import StoreOption
from fmlbench.cli.run_options import (
    BaseUrlOption,
    MovedAgentOption,
    MovedTaskOption,
    RunArgument,
    SandboxOption,
    WorkersOption,
    given,
)
from fmlbench.terminal import note

if TYPE_CHECKING:
    from fmlbench.scheduler.job import Job
    from fmlbench.store.layout import Store


def resume(
    run: RunArgument,
    task: MovedTaskOption = None,
    agent: MovedAgentOption = None,
    workers: WorkersOption = None,
    base_url: BaseUrlOption = None,
    sandbox: SandboxOption = None,
    store: StoreOption = None,
) -> None:
    """Continue an interrupted or failed run."""
    from fmlbench.scheduler.planning import plan_resume
    from fmlbench.store.journal import seal_if_finished
    from fmlbench.store.layout import Store
    from fmlbench.store.views import find_run

    opened = Store.open(store)
    run_id = find_run(opened, run)
    if seal_if_finished(opened, run_id):
        note(f"Run {run_id} has finished already.")
        return
    changes = given(workers=workers, base_url=base_url, sandbox=sandbox)
    run_in_turn(opened, [plan_resume(opened, run_id, task, agent, **changes)], store)


def run_in_turn(
    store: "Store", jobs: Iterable["Job"], store_option: Path | None, *, several: bool = False
) -> None:
    """Run these jobs in this process, one after another. Then print their summary, and exit."""
    from fmlbench.cli.display.live import RunDisplay, conclude
    from fmlbench.execution.interrupts import termination_as_interrupt
    from fmlbench.scheduler.job import run_job

    interrupted = False
    try:
        with (
            termination_as_interrupt(),
            closing(RunDisplay(several=several, store=store)) as display,
        ):
            for job in jobs:
                run_job(job, partial(display.hear, None))
    except KeyboardInterrupt:
        interrupted = True
    raise Exit(conclude(store, display, interrupted, store_option))


COMMANDS = [resume]
