"""Defines the command `fmlbench report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from fmlbench.cli import options
from fmlbench.cli.option_groups import with_budget, with_filters
from fmlbench.errors import InputError
from fmlbench.terminal import printable, progress

if TYPE_CHECKING:
    from fmlbench.analysis.sql.at_budget import AtBudget
    from fmlbench.analysis.sql.run_filter import RunFilter


@with_filters
@with_budget
def report(
    file: Annotated[Path, Argument(metavar="FILE.html", help="Where to write the page.")],
    figures: Annotated[
        Path | None, Option(metavar="DIR", help="Also write each plot as a file, for a paper.")
    ] = None,
    figure_format: Annotated[
        Literal["svg", "pdf"] | None, Option(help="Of the files in --figures. Default: both.")
    ] = None,
    diversity: Annotated[bool, Option(help="Include the plots that need embeddings.")] = True,
    *,
    runs: "RunFilter",
    at: "AtBudget",
    embedder: options.EmbedderOption = None,
    store: options.StoreOption = None,
) -> None:
    """Write the findings as one page that works offline."""
    from fmlbench.report.data import gather
    from fmlbench.report.page import write_figures, write_page
    from fmlbench.report.trees import packed_steps
    from fmlbench.store.layout import Store

    opened = Store.open(store)
    if file.suffix.lower() not in (".html", ".htm") or file.is_dir():
        raise InputError(f"The report is a web page. Name a file such as report.html, not {file}.")
    if opened.owns(file) or (figures and (opened.owns(figures) or figures.is_file())):
        raise InputError("The report and its figures need a folder outside the store's own.")
    with runs.open(opened) as db:
        if not db.execute("FROM runs LIMIT 1").fetchall():
            raise InputError(f"There are no runs to report in {opened.folder}. Check --store.")
        data = gather(db, opened, embedder, at, diversity=diversity)
        with progress("Writing the report"):
            file.parent.mkdir(parents=True, exist_ok=True)
            write_page(data, packed_steps(db, [each.run_id for each in data.runs]), file)
    written = [file]
    if figures:
        for format in [figure_format] if figure_format else ["svg", "pdf"]:
            written += write_figures(data, figures, format)
    print(printable("\n".join(map(str, written))))


COMMANDS = [report]
