"""`fmlbench sweep`."""

from contextlib import closing
from typing import Annotated

from typer import Argument, Exit, Option

from fmlbench.cli.options import FormatOption, OutputOption, StoreOption


def sweep(
    file: Annotated[
        str,
        Argument(
            metavar="FILE",
            help="A sweep file, or a study: demo, laptop, hard, breadth, paper-2025, paper-2026.",
        ),
    ],
    dry_run: Annotated[
        bool,
        Option(
            "--dry-run",
            help="Only show what is missing, its time and cost, and what it can detect.",
        ),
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
    model: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Use this in place of the file's models. May be repeated."),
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
    from fmlbench.cli.display.sweep_live import LiveTable
    from fmlbench.cli.display.tables import emit
    from fmlbench.execution.interrupts import termination_as_interrupt
    from fmlbench.scheduler.estimate import Estimate
    from fmlbench.scheduler.placement import Local, choose_placement
    from fmlbench.scheduler.planning import plan_sweep
    from fmlbench.scheduler.shards import Shard
    from fmlbench.scheduler.sweep_file import find_sweep
    from fmlbench.store.layout import Store
    from fmlbench.text import read_text

    opened, found, part = Store.open(store), find_sweep(file), Shard.parse(shard)
    if show_file:
        return print(read_text(found.path), end="")
    if model:
        found = found.with_models(model)
    placement = choose_placement(found, jobs, gpus, ray)
    scheduler = plan_sweep(opened, found, placement, part, max_total_cost, dry_run=dry_run)
    sweep_plan.introduce(found, part, placement, scheduler)
    if not dry_run:
        with closing(LiveTable(scheduler, placement)) as table:
            scheduler.run(table)
    estimate = Estimate(scheduler.state, scheduler.cells)
    if dry_run and measure is not False and isinstance(placement, Local):
        try:
            with termination_as_interrupt():
                estimate.measure_baselines(scheduler.unfinished, placement.slots[0], bool(measure))
        except KeyboardInterrupt:
            scheduler.interrupted = True
    emit(sweep_plan.table(scheduler, estimate), format, output)
    if dry_run:
        sweep_plan.forecast(scheduler, estimate, placement)
    else:
        sweep_plan.conclude(scheduler, store)
    if scheduler.interrupted:
        raise Exit(INTERRUPTED)
    raise Exit(1 if scheduler.unfinished and not dry_run else 0)


COMMANDS = [sweep]
