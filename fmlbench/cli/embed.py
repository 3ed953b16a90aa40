"""Defines the command `fmlbench embed`."""

from typing import TYPE_CHECKING

from fmlbench.cli import options
from fmlbench.cli.option_groups import with_filters
from fmlbench.cli.query import store_to_read
from fmlbench.terminal import printable

if TYPE_CHECKING:
    from fmlbench.analysis.sql.run_filter import RunFilter


@with_filters
def embed(
    *,
    runs: "RunFilter",
    embedder: options.EmbedderOption = None,
    store: options.StoreOption = None,
) -> None:
    """Compute the missing embeddings now, rather than in a query. Safe to interrupt."""
    from fmlbench.analysis.embeddings.vectors import Vectors

    opened = store_to_read(store)
    with runs.open(opened) as db:
        vectors = Vectors(db, opened, embedder)
        name = vectors.ready().name
        [(total,)] = db.sql("SELECT count(DISTINCT code_hash) FROM steps_and_baselines").fetchall()
    counts = f"{vectors.computed:,} new, {total - vectors.computed:,} already in the cache"
    print(printable(f"Versions of the code embedded with {name}: {counts}."))


COMMANDS = [embed]
