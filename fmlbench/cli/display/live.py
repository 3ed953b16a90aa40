"""What the terminal shows while runs go on, and when they end."""

import shlex
import shutil
import sys
from pathlib import Path

from rich import progress as bars

from fmlbench.analysis.sql.connection import define_queries
from fmlbench.cli.display.tables import Table, cell_text, emit
from fmlbench.scheduler.grid import Cell
from fmlbench.scheduler.job import JobEnded, Printed, Report, StepReport
from fmlbench.store.activity import activities
from fmlbench.store.activity_text import activity_line
from fmlbench.store.layout import Store
from fmlbench.store.views import open_views
from fmlbench.terminal import (
    animated,
    bars_above,
    console,
    duration,
    note,
    one_line,
    relay,
    report_error,
)

_SUMMARY = """
SELECT run_id, r.seed, r.status, stop_reason, steps_executed AS steps, steps_valid AS valid,
       baseline_val, selected_val, selected_step, r.baseline_test, selected_test,
       confirmed_improvement
FROM runs AS r JOIN outcomes USING (run_id) JOIN step_rates USING (run_id)
ORDER BY r.seed
"""
INTERRUPTED = 130  # the exit status


def conclude(
    store: Store, display: "RunDisplay", interrupted: bool, store_option: Path | None
) -> int:
    """Print a summary of the runs and what to type next, and return the exit status."""
    if interrupted:
        note("Interrupted. Every step that ended is in the store.")
    # A run that lacked only its model has been taken out again.
    stored = store.files(".jsonl") | store.files(".parquet")
    if run_ids := [run_id for run_id in display.run_ids if run_id in stored]:
        unfinished = _summarise(store, run_ids)
        where = f" --store {shlex.quote(str(store_option))}" if store_option else ""
        commands = [f"resume {run_id}" for run_id in unfinished]
        commands = commands or [f"show {run_ids[-1]}", "query performance"]
        note("\nNext: " + "\n      ".join(f"fmlbench {command}{where}" for command in commands))
    return INTERRUPTED if interrupted else display.exit_status


def _summarise(store: Store, run_ids: list[str]) -> list[str]:
    """Print a row for each run, and return the runs that have not finished."""
    with open_views(store, run_ids) as db:
        define_queries(db, store, ["outcomes", "step_rates"], embedder=None)
        note("")
        summary = db.sql(_SUMMARY)
        if not db.execute("FROM confirmations LIMIT 1").fetchall():
            summary = summary.select("* EXCLUDE (confirmed_improvement)")
        emit(Table.of(summary))
        unfinished = db.execute("SELECT run_id FROM runs WHERE status <> 'finished' ORDER BY seed")
        return [run_id for (run_id,) in unfinished.fetchall()]


class RunDisplay:
    """The `Watcher` of `run`: a line for each step and, on a terminal, a bar for each run.

    Given their store, it shows below the bars what the runs are doing now.
    """

    def __init__(self, several: bool, store: Store | None = None) -> None:
        self._store = store
        self.run_ids: list[str] = []
        self.exit_status = 0
        self._several = several
        self._errors: set[str] = set()
        self._bars: dict[str, bars.TaskID] = {}
        self._progress = bars_above(
            self._activity_lines,
            bars.SpinnerColumn(),
            bars.TextColumn("{task.description}"),
            bars.BarColumn(bar_width=20),
            bars.MofNCompleteColumn(),
            bars.TextColumn("{task.fields[state]}"),
            redirect_stdout=sys.stdout.isatty(),
        )

    def _activity_lines(self) -> list[str]:
        if self._store is None:
            return []
        lines = [
            f"{run_id if self._several else ''} {activity_line(each)}"
            for run_id in list(self._bars)  # a copy, since the bars are drawn by another thread
            for each in activities(self._store, run_id)
        ]
        return lines[: max(1, console().height - len(self._bars) - 2)]

    def starting(self, cell: Cell, after_step: int | None) -> None:
        """Show nothing: a run announces itself with its baseline."""

    def say(self, cell: Cell, news: str) -> None:
        note(f"{cell.label}: {news}")

    def tick(self) -> None:
        """Show nothing: the bars redraw themselves."""

    def hear(self, cell: Cell | None, report: Report) -> None:
        if isinstance(report, JobEnded):
            self._job_ended(report)
        elif isinstance(report, Printed):
            relay(report.line)
        else:
            self._step_ended(report)

    def _step_ended(self, report: StepReport) -> None:
        left = f", {duration(report.seconds_left)} left" if report.seconds_left else ""
        state = f"best {cell_text(report.best)}{left}"
        if report.run_id not in self.run_ids:
            self.run_ids.append(report.run_id)
            note(f"Run {report.run_id}: {report.title}")
            self._bars[report.run_id] = self._progress.add_task(
                report.run_id, total=report.steps_assigned, state=state
            )
            self._progress.start()
        self._progress.update(self._bars[report.run_id], completed=report.steps_done, state=state)
        assigned = str(report.steps_assigned)
        line = (
            f"{report.run_id if self._several else ''}  "
            f"step {report.step:>{len(assigned)}}/{assigned}  {report.status:<9} "
            f"{cell_text(report.score):>7}  "
        )
        if animated():
            room = max(10, shutil.get_terminal_size().columns - len(line) - 1)
            note(line + one_line(report.remark, room))
        else:
            note(f"{line}({state})  {one_line(report.remark, 120)}")

    def _job_ended(self, ended: JobEnded) -> None:
        if ended.run_id in self._bars:
            self._progress.remove_task(self._bars.pop(ended.run_id))
        if not self._bars:
            self.close()  # the next run's set-up draws bars of its own
        if ended.error and str(ended.error) not in self._errors:
            self._errors.add(str(ended.error))
            self.exit_status = max(self.exit_status, ended.error.exit_status)
            report_error(f"Error: {ended.error}")

    def close(self) -> None:
        if animated():
            self._progress.stop()
