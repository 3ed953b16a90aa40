"""Imports a CSV file with one final score a row."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from fmlbench.adapters.logs import Skipped, Source
from fmlbench.adapters.logs.files.sheet import Numbers, SheetRow, read_sheet
from fmlbench.adapters.official.known_tasks import warn_if_unsound
from fmlbench.adapters.official.scale import Scale
from fmlbench.errors import InputError
from fmlbench.events import RunEnded, RunStarted, Scored, StepEnded, StepStarted
from fmlbench.store.foreign import ForeignRun
from fmlbench.terminal import warn

_NAMES = ("agent", "model", "task")
_RANGE = ("baseline", "best", "worst")
_ALIASES = {"baseline_test": "baseline", "baseline_score": "baseline"} | {
    f"{prefix}_{end}": end for prefix in ("metric", "range") for end in ("best", "worst")
}

# In the official scorer's tables: the columns that hold the score, and the task of the last row.
_OFFICIAL_SCORES = {"normalized_improvement": "score", "raw_test": "score"}
_OFFICIAL_MEAN = "mean"


def read(source: Source) -> Iterator[ForeignRun | Skipped]:
    """Yield a run for each row, or why it is skipped."""
    rows = read_sheet(source.path, ["task", "score"], _ALIASES, _OFFICIAL_SCORES)
    rows = [row for row in rows if not _is_official_mean(row)]
    if not rows:
        raise InputError(f"{source.path} has no rows below its header.")
    filled = {name for row in rows for name in row.cells}
    if not source.name and "agent" not in filled:
        raise InputError(f"{source.path} names no agent. Add a column agent, or give --name.")
    is_official = filled & {*_RANGE, "direction"} == {"baseline", "direction"}
    if filled & {*_RANGE, "range"} and not filled >= set(_RANGE) and not is_official:
        lacking = " and ".join(name for name in _RANGE if name not in filled)
        raise InputError(
            f"{source.path} has no {lacking}. Raw scores need the columns baseline, best and "
            "worst; normalised improvements need none of them."
        )
    if source.name and len({row.cells.get("agent", "").casefold() for row in rows} - {""}) > 1:
        raise InputError(f"{source.path} names several agents, so --name cannot stand for them.")
    sheet = _Sheet(source, rows)
    for row in rows:
        place = f"{source.path.name}, line {row.line}"
        try:
            yield sheet.run(row, place)
        except ValueError as error:
            yield Skipped(place, error)


def _is_official_mean(row: SheetRow) -> bool:
    return row.by_fallback and row.cells.get("task", "").casefold() == _OFFICIAL_MEAN


class _Sheet:
    """Turns rows into runs, with what only the whole sheet shows: spellings, marks and rounds."""

    def __init__(self, source: Source, rows: list[SheetRow]) -> None:
        self._source = source
        self._numbers = Numbers(
            row.cells[name] for row in rows for name in ("score", *_RANGE) if name in row.cells
        )
        # Names that differ only in letter case are one, spelt as at first.
        self._spelling = {
            (column, row.cells[column].casefold()): row.cells[column]
            for row in reversed(rows)
            for column in _NAMES
            if column in row.cells
        }
        self._rows_of = Counter(self._names(row) for row in rows if "round" not in row.cells)
        self._seen: Counter[object] = Counter()
        self._lines: dict[object, int] = {}

    def _names(self, row: SheetRow) -> tuple[str | None, ...]:
        """Return a row's agent, model and task."""
        cells = ((column, row.cells.get(column, "").casefold()) for column in _NAMES)
        agent, model, task = (self._spelling.get(cell) for cell in cells)
        return self._source.name or agent, model, task

    def _number(self, row: SheetRow, column: str) -> float:
        if column not in row.cells:
            raise ValueError(f"it has no {column}")
        try:
            return self._numbers.read(row.cells[column])
        except ValueError as error:
            raise ValueError(f"the {column} {error}") from None

    def _count(self, row: SheetRow, column: str) -> int | None:
        if column not in row.cells:
            return None
        if (number := self._number(row, column)) < 0 or not number.is_integer():
            raise ValueError(f"the {column} {row.cells[column]!r} is not a whole number")
        return int(number)

    def run(self, row: SheetRow, place: str) -> ForeignRun:
        """Return a row as a run of one step, or raise ValueError with what is wrong with it."""
        agent, model, task = names = self._names(row)
        if row.surplus:
            raise ValueError("it has more cells than the header. Is a decimal comma unquoted?")
        if not agent or not task:
            raise ValueError(f"it has no {'task' if agent else 'agent'}")
        score = self._number(row, "score")
        round, seed = self._count(row, "round"), self._count(row, "seed")
        baseline, scale = self._scale(row, task, score)
        identity: tuple[object, ...] = ("scores", *names, round, seed)
        if round is None and seed is None:
            if self._rows_of[names] > 1:
                warn("Rows with one agent and task, and no round, are taken as rounds in order.")
                round = self._seen[names]
            self._seen.update([names, (names, score)])
            identity += (score, self._seen[names, score])
        if (first := self._lines.setdefault(identity, row.line)) != row.line:
            raise ValueError(f"line {first} has the same agent, task and round")

        warn_if_unsound(task)
        origin = f"scores:{self._source.path.name}"
        start = RunStarted(
            task=task, agent=agent, model=model, round=round, seed=seed, origin=origin, **scale
        )
        events = [
            start,
            StepStarted(step=0),
            StepEnded(step=0, status="ok", test_score=baseline),
            StepStarted(step=1, parent_step=0),
            Scored(step=1, split="test", metric=start.metric, value=score),
            StepEnded(step=1, status="ok", test_score=score),
            RunEnded(status="finished"),
        ]
        return ForeignRun(place, identity, events)

    def _scale(self, row: SheetRow, task: str, score: float) -> tuple[float, dict[str, Any]]:
        """Return the baseline, and the fields of `RunStarted` that describe the metric."""
        if not row.cells.keys() & _RANGE:
            if abs(score) > 1:
                warn(
                    f"{self._source.path.name} has scores beyond 1, which are read as normalised "
                    "improvements. Raw scores need the columns baseline, best and worst."
                )
            limits = {"metric_best": 1, "metric_worst": 0}
            return 0, {"metric": "normalized_improvement", "goal": "max"} | limits
        baseline = self._number(row, "baseline")
        if "direction" in row.cells and not row.cells.keys() & {"best", "worst"}:
            return baseline, _official_metric(task, row, baseline)
        best = self._number(row, "best")
        from_baseline = row.cells.get("worst", "").casefold() == "baseline"
        worst = baseline if from_baseline else self._number(row, "worst")
        if best == worst:
            raise ValueError("its best and worst are the same")
        return baseline, {
            "metric": row.cells.get("metric", "score"),
            "goal": "max" if best > worst else "min",
            "metric_best": best,
            "metric_worst": None if from_baseline else worst,
            "worst_is_baseline": from_baseline,
        }


def _official_metric(task: str, row: SheetRow, baseline: float) -> dict[str, Any]:
    """Describe the metric of a row of the official scorer's raw table, which gives no range."""
    direction = row.cells["direction"].casefold()
    scale = Scale(task, row.cells.get("metric", "score"), direction)
    if direction not in ("higher", "lower"):
        raise ValueError(f"the direction {direction!r} is neither higher nor lower")
    if not (limits := scale.range(baseline)):
        raise ValueError(f"the range of {task} is not known. Add the columns best and worst")
    return {"metric": scale.metric, "goal": scale.goal, **limits.fields}
