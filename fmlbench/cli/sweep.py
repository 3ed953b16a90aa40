"""`fmlbench sweep`."""

import math
from contextlib import closing
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from fmlbench.cli.options import FormatOption, OutputOption, StoreOption
from fmlbench.errors import InputError

if TYPE_CHECKING:
    from fmlbench.scheduler.placement import Placement
    from fmlbench.scheduler.scheduler import Scheduler


def sweep(
    file: Annotated[
        str,
        Argument(
            metavar="FILE", help="A sweep file, or a study: demo, laptop, paper-2025, paper-2026."
        ),
    ],
    dry_run: Annotated[
        bool, Option("--dry-run", help="Only show what is done and missing, and the time it needs.")
    ] = False,
    measure: Annotated[
        bool | None,
        Option(help="Whether --dry-run measures baselines. Default: those of the small profile."),
    ] = None,
    jobs: Annotated[
        int | None,
        Option(
            metavar="N",
            min=1,
            max=10_000,
            help="Runs at once. Default: one a GPU, the file's jobs, or one.",
        ),
    ] = None,
    gpus: Annotated[
        str | None,
        Option(metavar="all|0,1,...", help="Give each run one. With --ray: how many each gets."),
    ] = None,
    max_total_cost: Annotated[
        float | None, Option(metavar="USD", help="For all the runs together, earlier ones too.")
    ] = None,
    shard: Annotated[str, Option(metavar="I/N", help="Only the I-th of N parts.")] = "1/1",
    ray: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on a Ray cluster: HOST:PORT, or auto.")
    ] = None,
    show_file: Annotated[
        bool, Option("--show-file", help="Print the sweep file, to begin your own from it.")
    ] = False,
    format: FormatOption = None,
    output: OutputOption = None,
    store: StoreOption = None,
) -> None:
    """Run a grid of tasks, agents and models. Run again, it does only what is missing."""
    from fmlbench.cli.display import sweep_plan
    from fmlbench.cli.display.live import INTERRUPTED
    from fmlbench.cli.display.tables import emit
    from fmlbench.execution.interrupts import termination_as_interrupt
    from fmlbench.scheduler.estimate import Estimate
    from fmlbench.scheduler.grid import cells_of
    from fmlbench.scheduler.placement import choose_placement
    from fmlbench.scheduler.scheduler import Scheduler
    from fmlbench.scheduler.shards import Shard
    from fmlbench.scheduler.sweep_file import find_sweep
    from fmlbench.store.layout import Store
    from fmlbench.text import read_text

    opened, found, part = Store.open(store), find_sweep(file), Shard.parse(shard)
    if show_file:
        return print(read_text(found.path), end="")
    if max_total_cost is not None and not 0 < max_total_cost < math.inf:
        raise InputError(f"--max-total-cost takes dollars above 0, not {max_total_cost}.")
    placement, cells = choose_placement(found, jobs, gpus, ray), cells_of(found)
    limit = max_total_cost or found.spec.max_total_cost
    driver = Scheduler(opened, part.of(cells), limit and part.part_of(limit, cells))
    refusals = driver.refusals()
    if refusals and not dry_run:
        raise InputError("\n  ".join(refusals))

    sweep_plan.introduce(found, part, placement, driver)
    estimate = Estimate(driver.ledger, driver.cells)
    try:
        with termination_as_interrupt():
            if dry_run:
                sweep_plan.measure_baselines(driver, estimate, placement, measure)
            else:
                _run(driver, placement)
                estimate = Estimate(driver.ledger, driver.cells)
    except KeyboardInterrupt:
        driver.interrupted = True
        driver.ledger.refresh()
    emit(sweep_plan.table(driver, estimate), format, output)
    if dry_run:
        sweep_plan.forecast(driver, estimate, placement, refusals)
    else:
        sweep_plan.conclude(driver, store)
    raise Exit(INTERRUPTED if driver.interrupted else int(not dry_run and bool(driver.unfinished)))


def _run(driver: "Scheduler", placement: "Placement") -> None:
    from fmlbench.cli.display.sweep_live import LiveTable

    driver.seal_leftovers()
    if driver.unfinished:
        with closing(placement.open()) as machines, closing(LiveTable(driver, placement)) as table:
            driver.run(machines, table)


COMMANDS = [sweep]
