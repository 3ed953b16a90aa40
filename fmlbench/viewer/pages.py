"""Gathers what each page shows.

A page first gives its version, which is cheap. An open page asks for it twice a second, and its
contents are gathered only when the version is new.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from fmlbench.errors import InputError
from fmlbench.report.boards import Board
from fmlbench.report.styles import entry_styles, label
from fmlbench.store.activity import Activity, activities
from fmlbench.store.sql import Connection, Record
from fmlbench.viewer import across
from fmlbench.viewer.integrity import IntegritySearch, meanings
from fmlbench.viewer.listing import FILTERS, SORTS, choices, listing
from fmlbench.viewer.reader import Look, Reader
from fmlbench.viewer.sides import differences, read_side
from fmlbench.viewer.steps import Search, read_search, read_step
from fmlbench.viewer.sweeps import spending, sweeps

Asked = Mapping[str, str]  # the parameters of an address, from its path and its query
Contents = dict[str, Any]


@dataclass(frozen=True)
class Page:
    template: str
    look: Look
    contents: Callable[[], Contents]
    also: object = None  # whatever else than the logs the page changes with


class Pages:
    """Has a method for each address."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._store = reader.store
        self._integrity = IntegritySearch(reader.store)
        self._last_search: tuple[str, Search] | None = None  # with the version of its log

    def runs(self, asked: Asked) -> Page:
        look = self._reader.look()
        doing = self._waits(look)

        def contents() -> Contents:
            found = listing(look.runs.values(), asked)
            return {
                "listing": found,
                "spent": spending(found.matching),
                "choices": choices(look.runs.values(), FILTERS),
                "sorts": SORTS,
                "doing": doing,
            }

        return Page("runs.html", look, contents, doing)

    def run(self, asked: Asked) -> Page:
        look = self._reader.look([asked["run"]])
        run = look.find(asked["run"])
        doing = self._activities(run)

        def contents() -> Contents:
            with self._reader.views_of(run.run_id) as db:
                search, step, missing = self._search(db, look, run, doing), None, None
                try:
                    row = search.step(asked.get("step", str(search.first_shown or 0)))
                    step = read_step(db, run, row)
                except InputError as error:
                    missing = str(error)
            return {"search": search, "step": step, "missing": missing, "heirs": _heirs(look, run)}

        return Page("run.html", look, contents, (doing, len(look.runs)))  # it may be forked

    def compare(self, asked: Asked) -> Page:
        wanted = [asked.get(side, "").strip() for side in "ab"]
        look = self._reader.look(wanted)
        starts = tuple(filter(None, wanted))
        doing = [
            self._activities(run) for each, run in look.runs.items() if each.startswith(starts)
        ]

        def side(name: str, run: Record) -> Any:
            with self._reader.views_of(run.run_id) as db:
                search = read_search(db, run, self._activities(run))
                return read_side(db, search, asked.get(f"{name}_step"))

        def contents() -> Contents:
            if not all(wanted):
                return {"sides": None, "problem": None}
            try:
                sides = side("a", look.find(wanted[0])), side("b", look.find(wanted[1]))
            except InputError as error:
                return {"sides": None, "problem": str(error)}
            return {"sides": sides, "differences": differences(*sides), "problem": None}

        return Page("compare.html", look, contents, (doing, len(look.runs)))

    def sweeps(self, _: Asked) -> Page:
        look = self._reader.look()
        doing = self._waits(look)

        def contents() -> Contents:
            return {"sweeps": sweeps(across.plan(self._store, look), look.runs), "doing": doing}

        return Page("sweeps.html", look, contents, doing)

    def leaderboard(self, asked: Asked) -> Page:
        look = self._reader.look()

        def contents() -> Contents:
            runs = look.runs.values()
            filters = {name: asked.get(name, "") for name in across.BOARD_FILTERS}
            slider = across.Slider.asked(asked, listing(runs, filters).matching)
            found: Contents = {"boards": [], "problem": None}
            try:
                chosen = across.run_filter(asked)
                curves = across.budget_curves(self._store, look, chosen)
                for board in across.boards(self._store, look, chosen, slider.budget):
                    found["boards"].append((board, _lines(board, curves, slider.unit.axis)))
            except InputError as error:
                found["problem"] = str(error)
            offered = choices(runs, across.BOARD_FILTERS)
            return found | {"slider": slider, "units": across.UNITS, "choices": offered}

        return Page("leaderboard.html", look, contents)

    def integrity(self, _: Asked) -> Page:
        look = self._reader.look()
        found = self._integrity.latest(look.version)

        def contents() -> Contents:
            return {"found": found, "meanings": meanings()}

        return Page("integrity.html", look, contents, found and found.version)

    def _search(self, db: Connection, look: Look, run: Record, doing: list[Activity]) -> Search:
        """Return a run's steps. They are not read again while one goes from step to step."""
        if self._last_search:
            version, search = self._last_search
            if (version, search.run, search.activities) == (look.version, run, doing):
                return search
        search = read_search(db, run, doing)
        self._last_search = look.version, search
        return search

    def _activities(self, run: Record) -> list[Activity]:
        return activities(self._store, run.run_id) if run.status == "running" else []

    def _waits(self, look: Look) -> dict[str, tuple[str, str | None]]:
        """Return what each live run has waited for the longest, and any problem with that."""
        return {
            run_id: (doing[0].doing, doing[0].problem)
            for run_id, run in look.runs.items()
            if (doing := self._activities(run))
        }


def _heirs(look: Look, run: Record) -> list[tuple[str, str]]:
    """Return the runs that were made from this one, each as a verb for how, and its id."""
    return [
        (verb, other.run_id)
        for other in look.runs.values()
        for verb in ("forked", "extended", "rescored")
        if getattr(other, f"{verb}_from") == run.run_id
    ]


def _lines(board: Board, curves: list[Record], axis: str | None) -> list[dict[str, object]]:
    """Return the line of each of a board's entries in `budget_curve`, as `drawCurves` takes it."""
    styles = entry_styles(board.leaderboard)
    points: dict[str, list[tuple[float, float]]] = {}
    for row in curves:
        name, x = label(row.agent, row.model), getattr(row, axis or "step")
        on_board = (row.profile, row.feedback) == (board.profile, board.feedback) and name in styles
        if on_board and x is not None and row.improvement is not None:
            points.setdefault(name, []).append((x, row.improvement))
    return [{"name": name, "points": own} | styles[name]._asdict() for name, own in points.items()]
