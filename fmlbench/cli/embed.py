"""Defines the command `fmlbench embed`."""

from fmlbench.cli import options
from fmlbench.cli.query import store_to_read
from fmlbench.terminal import printable


def embed(
    task: options.TaskFilter = None,
    agent: options.AgentFilter = None,
    model: options.ModelFilter = None,
    run: options.RunIdFilter = None,
    embedder: options.EmbedderOption = None,
    store: options.StoreOption = None,
) -> None:
    """Compute the missing embeddings now, rather than in a query. Safe to interrupt."""
    from fmlbench.analysis.embeddings.vectors import Vectors
    from fmlbench.analysis.sql.run_filter import RunFilter
    from fmlbench.store.views import open_views

    opened = store_to_read(store)
    runs = RunFilter(task or (), agent or (), model or (), run or ())
    with open_views(opened, runs.run_ids(opened)) as db:
        vectors = Vectors(db, opened, embedder)
        name = vectors.ready().name
        [(total,)] = db.sql("SELECT count(DISTINCT code_hash) FROM steps_and_baselines").fetchall()
    counts = f"{vectors.computed:,} new, {total - vectors.computed:,} already in the cache"
    print(printable(f"Versions of the code embedded with {name}: {counts}."))


COMMANDS = [embed]
