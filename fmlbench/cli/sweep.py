"""`fmlbench sweep`."""

from contextlib import closing
from typing import Annotated

from typer import Argument, Exit, Option

from fmlbench.cli.options import FormatOption, OutputOption, StoreOption
from fmlbench.errors import InputError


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
        Option(
            metavar="all|0,1,...",
            help="Give each run one. With --ray: how many each run gets. "
            "With --slurm-script: how many each shard gets.",
        ),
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
    extend: Annotated[
        bool, Option("--extend", help="Continue the store's shorter runs where `steps` has grown.")
    ] = False,
    show_file: Annotated[
        bool, Option("--show-file", help="Print the sweep file, to begin your own from it.")
    ] = False,
    slurm_script: Annotated[
        bool, Option("--slurm-script", help="Print an sbatch script that runs it as a job array.")
    ] = False,
    shards: Annotated[
        int | None,
        Option(metavar="N", min=1, help="With --slurm-script: the array's size. Default: 8."),
    ] = None,
    time_limit: Annotated[
        str | None,
        Option(
            metavar="DURATION",
            help="With --slurm-script: the time after which a shard is requeued. Default: 24h.",
        ),
    ] = None,
    format: FormatOption = None,
    output: OutputOption = None,
    store: StoreOption = None,
) -> None:
    """Run a grid of tasks, agents and models. Run again, it does only what is missing."""
    from fmlbench.cli.display import sweep_plan
    from fmlbench.cli.display.live import INTERRUPTED
    from fmlbench.cli.display.slurm import show_script
    from fmlbench.cli.display.sweep_live import LiveTable
    from fmlbench.cli.display.tables import emit
    from fmlbench.execution.interrupts import termination_as_interrupt
    from fmlbench.scheduler.estimate import Estimate
    from fmlbench.scheduler.placement import Local, choose_placement
    from fmlbench.scheduler.planning import plan_sweep
    from fmlbench.scheduler.shards import Shard
    from fmlbench.scheduler.slurm import plan_array, sbatch_script
    from fmlbench.scheduler.sweep_file import find_sweep
    from fmlbench.store.layout import Store
    from fmlbench.text import read_text

    opened, found, part = Store.open(store), find_sweep(file), Shard.parse(shard)
    if show_file:
        return print(read_text(found.path), end="")
    if model:
        found = found.with_models(model)
    if slurm_script:
        if dry_run or measure is not None or ray or format or part != Shard():
            raise InputError(
                "--slurm-script only writes a script, so it takes no --dry-run, --measure, --ray, "
                "--format or --shard. --shards N sets the number of shards."
            )
        here = choose_placement(found, None, None, None)
        planned = plan_sweep(opened, found, here, part, max_total_cost, dry_run=True)
        array = plan_array(
            found, planned.cells, shards=shards, jobs=jobs, gpus=gpus, time_limit=time_limit
        )
        passed_on = [f"--model={name}" for name in model or []]
        if max_total_cost:
            passed_on.append(f"--max-total-cost={max_total_cost}")
        if extend:
            passed_on.append("--extend")
        return show_script(sbatch_script(found, opened, array, passed_on), array, planned, output)
    if shards or time_limit:
        raise InputError("--shards and --time-limit go with --slurm-script. Add it, or drop them.")
    placement = choose_placement(found, jobs, gpus, ray)
    scheduler = plan_sweep(
        opened, found, placement, part, max_total_cost, dry_run=dry_run, extend=extend
    )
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
