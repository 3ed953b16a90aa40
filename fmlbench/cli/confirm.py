"""`fmlbench confirm`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from fmlbench.cli.option_groups import with_filters
from fmlbench.cli.options import FormatOption, OutputOption, StoreOption
from fmlbench.cli.query import store_to_read
from fmlbench.cli.run_options import SandboxOption
from fmlbench.errors import InputError

if TYPE_CHECKING:
    from fmlbench.analysis.sql.run_filter import RunFilter


@with_filters
def confirm(
    one: Annotated[
        str | None, Argument(metavar="[RUN]", help="A run's id, the start of one, or latest.")
    ] = None,
    *,
    every: Annotated[
        bool, Option("--all", help="Every run that lacks a confirmation. Takes the filters.")
    ] = False,
    seeds: Annotated[int, Option(metavar="N", min=2, max=10_000, help="How many fresh seeds.")] = 5,
    step: Annotated[
        int | None, Option(metavar="N", min=1, help="Default: the selected step.")
    ] = None,
    task_dir: Annotated[
        str | None,
        Option(metavar="DIR", help="The task's folder, if it has moved. With RUN, also --task."),
    ] = None,
    runs: "RunFilter",
    sandbox: SandboxOption = "auto",
    format: FormatOption = None,
    output: OutputOption = None,
    store: StoreOption = None,
) -> None:
    """Tell a real gain from a lucky seed.

    Runs the selected step and the baseline on fresh seeds."""
    from fmlbench.cli.display.confirmation import show_backlog, show_confirmation
    from fmlbench.recheck.backlog import confirm_all
    from fmlbench.recheck.confirm import confirm_run
    from fmlbench.store.views import find_run

    if every == (one is not None):
        raise InputError("Name either one run, as in `fmlbench confirm latest`, or --all.")
    if every and step:
        raise InputError("--all confirms each run's selected step. For --step, name one run.")
    if not every and (filters := str(replace(runs, task=()))):
        raise InputError(f"{filters} chooses among runs. Use it with --all in place of RUN.")

    opened, sandbox = store_to_read(store, output), sandbox or "auto"
    opened.require_writable()
    if one is not None:
        folder = task_dir or next(reversed(list(runs.task)), None)
        result = confirm_run(opened, find_run(opened, one), seeds, step, folder, sandbox)
        show_confirmation(result, format, output)
        return
    problems = confirm_all(opened, runs.run_ids(opened), seeds, task_dir, sandbox)
    show_backlog(opened, problems, format, output)
    if any(problems.values()):
        raise Exit(1)


COMMANDS = [confirm]
