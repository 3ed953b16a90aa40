"""Prints a run as it goes: each step's idea, calls, output and scores. It only reads."""

import contextlib
import sys
import time
from collections.abc import Iterator
from dataclasses import fields

from fmlbench.cli.display.conversation import call_text
from fmlbench.cli.display.show import find_run_record, say, show_heading, state_of
from fmlbench.cli.display.tables import cell_text
from fmlbench.store.activity import Activity, activities
from fmlbench.store.activity_text import StageLines, activity_line, stage_of
from fmlbench.store.conversation import CallFacts
from fmlbench.store.layout import Store
from fmlbench.store.logs import stored_rows
from fmlbench.store.packing import Unpacker
from fmlbench.store.reading import DamagedLog, Tail, has_writer
from fmlbench.store.rows import Row
from fmlbench.store.views import open_views
from fmlbench.terminal import animated, bars_above, note, one_line, printable

_POLL_SECONDS = 0.2
_SECONDS_OF_SILENCE = 30  # after which a pipe or a file is told what is under way
_WIDEST = 200


def follow_run(store: Store, run_id: str) -> int:
    """Print the run until it ends or Ctrl-C is pressed, and return the exit status."""
    try:
        with open_views(store, [run_id]) as db:
            show_heading(find_run_record(db))
        _Follower(store, run_id).follow()
        with open_views(store, [run_id]) as db:
            run = find_run_record(db)
            say(state_of(run, len(db.execute("SELECT step FROM steps").fetchall())), bold=True)
    except KeyboardInterrupt:
        note("Stopped following. The run itself is not affected.")
        return 130
    if run.error:
        say(run.error.rstrip(), "red")
    return int(run.status not in ("finished", "running"))


class _NewEvents:
    """Reads a run's events, each once, from its journal and then from its sealed file."""

    def __init__(self, store: Store, run_id: str) -> None:
        self._store, self._run_id = store, run_id
        self._tail, self._unpacker = Tail(), Unpacker()
        self._last = -1
        self.is_live = True  # as it was before the latest events were read

    def read(self) -> Iterator[Row]:
        for row in self._rows():
            if row["seq"] > self._last:
                self._last = row["seq"]
                yield row

    def _rows(self) -> Iterator[Row]:
        journal = self._store.journal(self._run_id)
        with contextlib.suppress(FileNotFoundError):
            self.is_live = has_writer(journal)
            while self.is_live and (read := self._tail.read(journal))[1]:
                position, lines = read
                if position == 0:
                    self._unpacker = Unpacker()
                try:
                    yield from map(self._unpacker.row, lines)
                except ValueError:
                    raise DamagedLog(f"{journal} holds a line that is not an event.") from None
            if self.is_live:
                return
        self.is_live = False
        yield from stored_rows(self._store, self._run_id)


class _Follower:
    """Prints a run's events as they are logged, and between them the output of its stages."""

    def __init__(self, store: Store, run_id: str) -> None:
        self._store, self._run_id = store, run_id
        self._events = _NewEvents(store, run_id)
        self._now: list[Activity] = []
        self._outputs: dict[tuple[int, str], StageLines] = {}  # by step and stage
        self._since: dict[tuple[int, str], float] = {}
        self._problems: dict[int, str | None] = {}
        self._last_print = time.monotonic()

    def follow(self) -> None:
        self._catch_up()
        status = bars_above(lambda: map(activity_line, self._now), redirect_stdout=True)
        with status if self._has_status_line else contextlib.nullcontext():
            while self._events.is_live:
                self._show_news()
                time.sleep(_POLL_SECONDS)

    @property
    def _has_status_line(self) -> bool:
        return animated() and sys.stdout.isatty()

    def _catch_up(self) -> None:
        """Print one line for each step that has ended, and all that has happened since."""
        ideas: dict[int, str | None] = {}
        since: list[Row] = []
        for row in self._events.read():
            if row["type"] == "step_ended":
                self._print(row["step"], _ending(row, ideas.pop(row["step"], None)))
                since = [each for each in since if each.get("step") != row["step"]]
            elif row["type"] == "run_resumed":
                since = []
            else:
                since.append(row)
            if row["type"] == "step_started":
                ideas[row["step"]] = row.get("idea")
        for row in since:
            self._show_event(row)

    def _show_news(self) -> None:
        # In this order no stage's output is printed after the event that ends it.
        now = activities(self._store, self._run_id)
        for row in self._events.read():
            self._show_event(row)
            if row["type"] == "command_ran":
                now = [each for each in now if each.step != row["step"]]
        self._now = now
        for activity in now:
            self._show_activity(activity)
        if not self._has_status_line and time.monotonic() > self._last_print + _SECONDS_OF_SILENCE:
            for activity in now:
                self._print(None, one_line(activity_line(activity), _WIDEST))

    def _show_activity(self, activity: Activity) -> None:
        step, stage = key = activity.step, stage_of(activity)
        if self._since.get(key) != activity.since:  # a stage runs again on each fresh seed
            self._since[key], self._outputs[key] = activity.since, StageLines()
        self._print_output(step, stage, self._outputs[key].new(activity))
        if activity.problem and activity.problem != self._problems.get(step):
            self._problems[step] = activity.problem
            self._print(step, one_line(activity.problem, 2 * _WIDEST))

    def _show_event(self, row: Row) -> None:
        step = row.get("step")
        if row["type"] == "command_ran":
            output = self._outputs.pop((row["step"], row["stage"]), StageLines())
            self._print_output(
                step, row["stage"], output.rest(row.get("stdout"), row.get("stderr"))
            )
        elif news := _news(row):
            self._print(step, one_line(news, _WIDEST))

    def _print_output(self, step: int | None, stage: str, lines: list[str]) -> None:
        for line in lines:
            self._print(step, f"{one_line(stage, 40)} | {line}")

    def _print(self, step: int | None, text: str) -> None:
        self._last_print = time.monotonic()
        print(printable(text if step is None else f"step {step}  {text}"), flush=True)


def _news(row: Row) -> str | None:
    """Say what an event means to someone who is watching, if anything."""
    match row["type"]:
        case "step_started":
            parent = "" if row.get("parent_step") is None else f" from step {row['parent_step']}"
            return f"starts{parent}: {row.get('idea') or '-'}"
        case "model_called":
            call = CallFacts(**{each.name: row.get(each.name) for each in fields(CallFacts)})
            return f"[reply] {call_text(call)}"
        case "agent_acted":
            return f"[{row['kind']}] {row.get('command') or row.get('response') or ''}"
        case "step_ended":
            return _ending(row)
        case "step_tested":
            return f"test {cell_text(row.get('test_score'))}"
        case "step_confirmed":
            return f"on the fresh seed {row['seed']}: {_ending(row)}"
    return None


def _ending(row: Row, idea: str | None = None) -> str:
    scores = f"val {cell_text(row.get('val_score'))}, test {cell_text(row.get('test_score'))}"
    outcome = f"{row['status']}: {row.get('reason') or scores}"
    return one_line(f"{outcome} ({idea})" if idea else outcome, _WIDEST)
