"""Defines the commands `fmlbench checkout` and `try`."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from fmlbench.cli.options import StoreOption
from fmlbench.cli.run_options import MovedTaskOption, RunArgument, SandboxOption
from fmlbench.errors import InputError
from fmlbench.terminal import note, printable, warn


def checkout(
    run: RunArgument,
    folder: Annotated[Path, Argument(metavar="DIR", help="A new or empty folder.")],
    step: Annotated[
        int | None,
        Option(metavar="N", min=0, help="0 is the baseline. Default: the selected step."),
    ] = None,
    task: MovedTaskOption = None,
    store: StoreOption = None,
) -> None:
    """Write a step's whole repository, with a run.sh that scores it."""
    from fmlbench.cli.display.patch import applied_step
    from fmlbench.cli.display.show import find_run_record
    from fmlbench.recheck.checkout import check_out
    from fmlbench.recheck.logged_step import StoredRun
    from fmlbench.store.layout import Store
    from fmlbench.store.views import find_run, open_views

    opened = Store.open(store)
    run_id = find_run(opened, run)
    with open_views(opened, [run_id]) as db:
        if (origin := find_run_record(db).origin) != "native":
            raise InputError(
                f"Run {run_id} was imported from {origin}, so its repository is not known. If its "
                "log has the code, `fmlbench show --patch` prints a step's changes."
            )
        chosen = applied_step(db, step)
    if not chosen.valid:
        warn(f"step {chosen.step} has no score. It ended as {chosen.status}: {chosen.reason}.")
    script = check_out(StoredRun.read(opened, run_id), chosen.step, folder.expanduser(), task)
    note(f"Step {chosen.step} of run {run_id} is in {folder}.")
    if script.name != "run.sh":
        note(f"The repository has a run.sh of its own, so ours is {script.name}.")
    note("An agent wrote this code. Read it before you run it outside the sandbox.")
    note(f"\nNext: sh {shlex.quote(str(script))}")


def try_(
    folder: Annotated[Path, Argument(metavar="DIR", help="A copy of the task's repository.")],
    task: Annotated[
        str, Option("--task", metavar="TASK", help="A name from `fmlbench tasks`, or a folder.")
    ],
    profile: Annotated[str, Option(metavar="NAME", help="The task's size.")] = "small",
    draw: Annotated[int, Option(metavar="N", min=0, help="Which instance of the data.")] = 0,
    seed: Annotated[int, Option(metavar="N", min=0, help="The stages' $FMLBENCH_SEED.")] = 0,
    threads: Annotated[int, Option(metavar="N", min=0, help="0 sets no limit.")] = 1,
    sandbox: SandboxOption = "auto",
    task_version: Annotated[
        str | None, Option(metavar="VERSION", help="Warn if the task has another version.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Save here what the stages write.")
    ] = None,
) -> None:
    """Run a task's stages on a copy of a folder, and print its scores. Nothing is logged."""
    from fmlbench.cli.display.echo import echoed_request
    from fmlbench.evaluation.evaluator import EvalConfig
    from fmlbench.execution.interrupts import termination_as_interrupt
    from fmlbench.places import store_folder
    from fmlbench.recheck.trying import try_folder
    from fmlbench.task.loading import find_task
    from fmlbench.task.prepared import prepare_task

    if not (folder := folder.expanduser()).is_dir():
        raise InputError(f"{folder} is no folder. `fmlbench checkout` writes one.")
    try:
        found = find_task(task, profile)
    except InputError as error:
        raise InputError(f"{error} If the task has moved, name it with --task.") from None
    if draw and not found.spec.has_draws:
        raise InputError(f"{found.spec.name} has no draws. Leave --draw out.")
    prepared = prepare_task(found, profile, draw)
    if task_version not in (None, str(prepared.version)):
        warn(f"the task has changed since version {task_version}, so the scores may differ.")
    config = EvalConfig(seed, threads or None, prepared.sandbox(sandbox or "auto"), store_folder())
    if config.sandbox == "none":
        note("The code runs outside the sandbox, with all your rights.")
    with termination_as_interrupt(), echoed_request() as request:
        outcome = try_folder(folder, prepared, config, request, out and out.expanduser())

    metric, is_valid = found.spec.metric.name, outcome.val.status == "ok"
    splits = {"val": outcome.val, "test": outcome.test} if is_valid else {"val": outcome.val}
    for split, verdict in splits.items():
        for name, value in sorted(verdict.metrics.items()):
            if name != metric:
                note(f"{split:<4} {name}: {value}")
    for split, verdict in splits.items():
        scored, failed = f"{metric}: {verdict.score}", f"{verdict.status}: {verdict.reason}"
        print(printable(f"{split:<4} {scored if verdict.status == 'ok' else failed}"))
    raise Exit(not is_valid)


COMMANDS = [checkout, try_]
