"""The table that shows a sweep while it runs. Off a terminal, a line for each step."""

import time

from rich.console import Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from fmlbench.cli.display.sweep_plan import census, counted, dollars
from fmlbench.cli.display.tables import cell_text
from fmlbench.scheduler.estimate import Estimate
from fmlbench.scheduler.grid import Cell
from fmlbench.scheduler.job import JobEnded, Printed, Report
from fmlbench.scheduler.placement import Placement
from fmlbench.scheduler.scheduler import Scheduler
from fmlbench.scheduler.state import best_score
from fmlbench.store.activity import activities
from fmlbench.store.activity_text import activity_line
from fmlbench.terminal import (
    animated,
    console,
    duration,
    faint_line,
    note,
    one_line,
    printable,
    relay,
    report_error,
)

_SECONDS_BETWEEN_FRAMES = 0.5
_SECONDS_BETWEEN_PLAIN_LINES = 60


class LiveTable:
    """The `Watcher` of a sweep."""

    def __init__(self, scheduler: Scheduler, placement: Placement) -> None:
        self._scheduler = scheduler
        self._jobs = placement.jobs
        self._errors: set[str] = set()
        self._live = Live(console=console(), transient=True, auto_refresh=False)
        self._pause = _SECONDS_BETWEEN_FRAMES if animated() else _SECONDS_BETWEEN_PLAIN_LINES
        self._next = time.monotonic() + (0 if animated() else 5)

    def starting(self, cell: Cell, after_step: int | None) -> None:
        if after_step is not None:
            self.say(cell, f"resumes after step {after_step}")
        elif not animated():  # otherwise its row shows that
            self.say(cell, "starts")

    def say(self, cell: Cell, news: str) -> None:
        note(f"{cell.label}: {news}")

    def hear(self, cell: Cell, report: Report) -> None:
        if isinstance(report, Printed):
            relay(report.line, indent="  ")
        elif isinstance(report, JobEnded):
            self._ended(cell, report)
        elif not animated():
            step = f"step {report.step}/{report.steps_assigned} {report.status}"
            self.say(cell, f"{step} {cell_text(report.score)} (best {cell_text(report.best)})")

    def _ended(self, cell: Cell, ended: JobEnded) -> None:
        if ended.error:
            known = str(ended.error) in self._errors
            self._errors.add(str(ended.error))
            how = "failed, as above" if known else f"failed. {ended.error}"
            report_error(f"{cell.label}: {how}")
        elif run := self._scheduler.state.run_of(cell):
            first, best = cell_text(run.scores.get(0)), cell_text(best_score(run))
            self.say(cell, f"done, from {first} to {best} (run {run.run_id})")

    def tick(self) -> None:
        if (now := time.monotonic()) < self._next:
            return
        estimate = Estimate(self._scheduler.state, self._scheduler.cells)
        if animated():
            self._live.start()  # not earlier, since connecting to a cluster draws its own bar
            self._live.update(
                Group(self._rows(estimate), *self._activities(), self._total(estimate)),
                refresh=True,
            )
        else:
            note(self._total(estimate).plain)
        # A large sweep is drawn less often, rather than keep its runs waiting.
        self._next = now + max(self._pause, 20 * (time.monotonic() - now))

    def close(self) -> None:
        self._live.stop()

    def _rows(self, estimate: Estimate) -> Table:
        table = Table(box=None, pad_edge=False, collapse_padding=True)
        width, state = console().width, self._scheduler.state
        # What the fixed columns leave is for the names.
        table.add_column("task", no_wrap=True, max_width=max(8, (width - 44) * 2 // 5))
        table.add_column("entry", no_wrap=True, max_width=max(12, (width - 44) * 3 // 5))
        for heading in ("seed", "", "steps", "best", "cost", "left"):
            table.add_column(heading, no_wrap=True, justify="right")
        running = [cell for cell in self._scheduler.running.values() if state.run_of(cell)]
        running += [cell for cell in self._scheduler.running.values() if not state.run_of(cell)]
        room = max(1, console().height - 6)
        for cell in running[:room]:
            run, steps = state.run_of(cell), cell.entry.options.steps
            seconds = estimate.seconds_left(cell)
            table.add_row(
                Text(printable(cell.task)),
                Text(one_line(cell.entry.label, 200)),
                str(cell.seed),
                ProgressBar(max(1, steps), run.steps, width=10) if run else "starting",
                f"{run.steps if run else 0}/{steps}",
                cell_text(best_score(run) if run else None),
                dollars(state.spent([cell])),
                duration(seconds) if seconds else "-",
            )
        if len(running) > room:
            table.add_row(f"{len(running) - room:,} more")
        table.show_header = bool(running)
        return table

    def _activities(self) -> list[Text]:
        """Return a line on what each run is doing now, as far as the rows leave room."""
        scheduler = self._scheduler
        room = console().height - 6 - len(scheduler.running)
        found = [
            (cell, now[0])
            for cell in (scheduler.running.values() if room > 0 else ())
            if (run := scheduler.state.run_of(cell))
            and (now := activities(scheduler.store, run.run_id))
        ]
        found.sort(key=lambda each: not each[1].problem)
        lines = (
            f"{cell.task}, {cell.entry.options.agent}, seed {cell.seed}: {activity_line(activity)}"
            for cell, activity in found[:room]
        )
        return [faint_line(line) for line in lines]

    def _total(self, estimate: Estimate) -> Text:
        scheduler = self._scheduler
        steps = sum(map(scheduler.state.steps_left, scheduler.cells))
        line = f"{census(scheduler)}; {counted(steps, 'step')} left"
        if seconds := estimate.wall_seconds(scheduler.cells, self._jobs):
            line += f", about {duration(seconds)}"
        if (spent := scheduler.state.spent(scheduler.cells)) or scheduler.limit_usd:
            line += f"; {dollars(spent)}" + (
                f" of {dollars(scheduler.limit_usd)}" if scheduler.limit_usd else ""
            )
        if scheduler.interrupted:
            line += "; stopping"
        return Text(line, style="bold")
