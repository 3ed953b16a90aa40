"""Defines the command `fmlbench export`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from fmlbench.cli import options
from fmlbench.cli.option_groups import with_filters
from fmlbench.cli.query import store_to_read
from fmlbench.errors import InputError

if TYPE_CHECKING:
    from fmlbench.analysis.sql.run_filter import RunFilter


@with_filters
def export(
    folder: Annotated[Path, Argument(metavar="DIR", help="Where to write.")],
    *,
    runs: "RunFilter",
    no_transcripts: Annotated[
        bool,
        Option(
            "--no-transcripts",
            help="Leave out prompts, replies, outputs and host names. It still verifies.",
        ),
    ] = False,
    format: Annotated[
        Literal["parquet", "atif"], Option(help="atif: one file a run, for trajectory viewers.")
    ] = "parquet",
    store: options.StoreOption = None,
) -> None:
    """Write the runs as Parquet tables or ATIF trajectories.

    Each view becomes DIR/<view>.parquet, and so do performance, results and leaderboard. A data
    dictionary and checksums come with them. --store DIR reads the export as it is."""
    from fmlbench.analysis.exporting import main_figures
    from fmlbench.cli.display.tables import Table, emit
    from fmlbench.store.export import export as export_runs

    opened = store_to_read(store)
    only = runs.run_ids(opened)
    if only == set():  # the store has no runs, which a query allows
        raise InputError("No run matches all of the filters. `fmlbench runs` lists the runs.")
    figures = main_figures(opened, runs)
    exported = export_runs(
        opened, folder, only, format=format, transcripts=not no_transcripts, figures=figures
    )
    files = [(str(folder / name), rows) for name, rows in exported.rows.items()]
    emit(Table(("file", "rows" if format == "parquet" else "steps"), files))
    if exported.digest:
        print(f"Digest: {exported.digest}")


COMMANDS = [export]
