"""What `confirm` prints."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path

from fmlbench.analysis.sql.connection import define_queries
from fmlbench.cli.display.tables import Table, cell_text, emit
from fmlbench.cli.options import Format
from fmlbench.recheck.confirm import Confirmation
from fmlbench.store.layout import Store
from fmlbench.store.views import open_views
from fmlbench.terminal import note

_BACKLOG = """
SELECT
    r.run_id, task, agent, seed, selected_step, o.confirmed_improvement, seeds, o.seeds_failed,
    if(list_contains($1::VARCHAR[], r.run_id), 'could not be confirmed', c.note) AS note
FROM runs AS r
JOIN outcomes AS o USING (run_id)
LEFT JOIN confirmed AS c ON (c.run_id, c.step) = (r.run_id, coalesce(selected_step, 0))
ORDER BY task, agent, seed, r.run_id
"""


def show_confirmation(result: Confirmation, format: Format | None, output: Path | None) -> None:
    """Print the verdict on one step."""
    fields = dataclasses.asdict(result)
    if format not in (None, "table") or output:
        emit(Table(list(fields), [list(fields.values())]), format, output)
        return
    shown = {name: cell_text(value) for name, value in fields.items()}
    print(f"Step {result.step} of run {result.run_id}")
    if result.gain is not None:
        print(f"  mean {result.split} score over {result.seeds} fresh seeds:", end=" ")
        print(f"{shown['candidate']}, and the baseline's {shown['baseline']}")
        test = "" if result.p_value is None else f"; paired t-test, p = {result.p_value:.2g}"
        interval = f" (95% interval {shown['ci_low']} to {shown['ci_high']}{test})"
        print(f"  gain {shown['gain']}{'' if result.ci_low is None else interval}")
    print(f"{'Confirmed' if result.confirmed else 'Not confirmed'}: {result.reason}.")


def show_backlog(
    store: Store, problems: Mapping[str, str | None], format: Format | None, output: Path | None
) -> None:
    """Print a row for each run that `confirm --all` tried, and what follows from any failure."""
    if not problems:
        note("No run is waiting to be confirmed.")
        if format in (None, "table") and not output:
            return
    failed = [run_id for run_id, problem in problems.items() if problem]
    with open_views(store, list(problems)) as db:
        define_queries(db, store, ["outcomes", "confirmed"], embedder=None)
        emit(Table.of(db.sql(_BACKLOG, params=[failed])), format, output)
    if failed:
        note(
            f"{len(failed)} of {len(problems)} runs could not be confirmed. While a leaderboard "
            "counts such a run, it ranks all its entries by mean_improvement. Mend the cause, or "
            "leave the run out with `fmlbench exclude`."
        )
