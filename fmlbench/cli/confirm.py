"""`fmlbench confirm`."""

from typing import Annotated

from typer import Argument, Option

from fmlbench.cli.options import FormatOption, OutputOption, StoreOption
from fmlbench.cli.run_options import MovedTaskOption, SandboxOption


def confirm(
    run: Annotated[str, Argument(metavar="RUN", help="A run's id, the start of one, or latest.")],
    seeds: Annotated[int, Option(metavar="N", min=2, max=10_000, help="How many fresh seeds.")] = 5,
    step: Annotated[
        int | None, Option(metavar="N", min=1, help="Default: the selected step.")
    ] = None,
    task: MovedTaskOption = None,
    sandbox: SandboxOption = "auto",
    format: FormatOption = None,
    output: OutputOption = None,
    store: StoreOption = None,
) -> None:
    """Tell a real gain from a lucky seed.

    Runs the selected step and the baseline on fresh seeds."""
    from fmlbench.cli.display.authoring import show_confirmation
    from fmlbench.recheck.confirm import confirm_run
    from fmlbench.store.layout import Store
    from fmlbench.store.views import find_run

    opened = Store.open(store)
    result = confirm_run(opened, find_run(opened, run), seeds, step, task, sandbox or "auto")
    show_confirmation(result, format, output)


COMMANDS = [confirm]
