"""Defines the commands `fmlbench cache list` and `cache prune`."""

import math
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from fmlbench.cli.options import FormatOption, OutputOption
from fmlbench.durations import duration_seconds
from fmlbench.errors import InputError
from fmlbench.places import cache_folder
from fmlbench.terminal import note

if TYPE_CHECKING:
    from fmlbench.cli.display.tables import Table
    from fmlbench.task.cache_contents import CachedItem

GROUP = Typer(name="cache", help="See what the cache holds, or free space.", no_args_is_help=True)


@GROUP.command("list")
def list_(format: FormatOption = None, output: OutputOption = None) -> None:
    """List what $FMLBENCH_CACHE holds, by kind and task."""
    from fmlbench.cli.display.tables import emit

    items = _contents()
    emit(_table(items), format, output)
    note(f"{cache_folder()} holds {_amount(items)}.")


@GROUP.command()
def prune(
    older_than: Annotated[
        str | None,
        Option(metavar="DURATION", help="What has not been used for this long, such as 7d."),
    ] = None,
    task: Annotated[
        list[str] | None, Option(metavar="NAME", help="What only this task uses. Repeatable.")
    ] = None,
    kind: Annotated[
        list[str] | None, Option(metavar="NAME", help="A kind from `cache list`. Repeatable.")
    ] = None,
    everything: Annotated[bool, Option("--all", help="All that is not in use.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would go.")] = False,
) -> None:
    """Remove what killed runs left and what has not been used for 30 days, or what you name.

    Whatever is in use stays. The rest is built or downloaded again when a run needs it.
    """
    from fmlbench.cli.display.tables import emit
    from fmlbench.task.cache_contents import STALE_SECONDS, chosen_items

    if everything and older_than is not None:
        raise InputError("Give either --all or --older-than.")
    age: float | None = None if everything or task or kind else STALE_SECONDS
    if older_than is not None:
        age = duration_seconds(older_than, "--older-than")
    chosen = chosen_items(_contents(), task or (), kind or (), age)
    for item in chosen:
        item.in_use = item.in_use or not (dry_run or item.remove())
    if gone := [item for item in chosen if not item.in_use]:
        emit(_table(gone).narrowed(["kind", "task", "entries", "megabytes", "last_use"]))
        note(f"{'Would remove' if dry_run else 'Removed'} {_amount(gone)} from {cache_folder()}.")
    else:
        note(f"There is nothing to remove from {cache_folder()}.")
    if kept := [item for item in chosen if item.in_use]:
        note(f"In use, and so kept: {_amount(kept)}.")


def _contents() -> list["CachedItem"]:
    from fmlbench.task.cache import release_entries
    from fmlbench.task.cache_contents import cached_items

    release_entries()
    return cached_items()


def _table(items: list["CachedItem"]) -> "Table":
    from fmlbench.cli.display.tables import Table
    from fmlbench.task.cache_contents import grouped

    rows = [
        (
            kind,
            tasks or None,
            len(group),
            math.ceil(_megabytes(group)),
            datetime.fromtimestamp(int(max(item.last_use for item in group))),
            in_use,
        )
        for (kind, tasks, in_use), group in grouped(items).items()
    ]
    columns = ("kind", "task", "entries", "megabytes", "last_use", "in_use")
    return Table(columns, rows)


def _amount(items: list["CachedItem"]) -> str:
    entries = "1 entry" if len(items) == 1 else f"{len(items):,} entries"
    return f"{_megabytes(items):,.1f} MB in {entries}"


def _megabytes(items: list["CachedItem"]) -> float:
    return sum(item.size for item in items) / 10**6
