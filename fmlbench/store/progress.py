"""How far each run of a store has come, kept up to date from the logs alone."""

import contextlib
import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from fmlbench.store.layout import Store
from fmlbench.store.reading import Tail, has_writer, warn_of_unreadable
from fmlbench.store.rows import Row
from fmlbench.terminal import warn

_OF_EACH_EVENT = ["type", "step", "elapsed", "status", "val_score", "seconds", "cost_usd", "model"]


@dataclass(eq=False)
class RunProgress:
    """One run so far."""

    run_id: str
    started: Row  # the chosen fields of its first event
    ending: str | None = None  # the status that it last ended with, unless it was resumed since
    scores: dict[int, float | None] = field(default_factory=dict)  # validation, by step
    baseline_seconds: float | None = None
    elapsed: float = 0
    cost_usd: float = 0
    unpriced_calls: list[str | None] = field(default_factory=list)  # the model of each

    def add(self, row: Row) -> None:
        self.elapsed = row["elapsed"]
        self.ending = row["status"] if row["type"] == "run_ended" else None
        if row["type"] == "step_ended":
            self.scores[row["step"]] = row.get("val_score")
            if row["step"] == 0:
                self.baseline_seconds = row.get("seconds")
        elif row["type"] == "model_called":
            self.cost_usd += row.get("cost_usd") or 0
            if row.get("cost_usd") is None:
                self.unpriced_calls.append(row.get("model"))

    @property
    def steps(self) -> int:
        """The steps that have ended, without the baseline."""
        return len(self.scores) - 1 if 0 in self.scores else len(self.scores)


class StoreProgress:
    """Follows a store's logs. Of each one's first event it keeps `start_fields`."""

    def __init__(self, store: Store, start_fields: Sequence[str]) -> None:
        self._store = store
        self._start_fields = start_fields
        self._sealed: set[str] = set()
        self._tails: dict[str, Tail] = defaultdict(Tail)
        self.runs: dict[str, RunProgress] = {}

    def refresh(self, only: Collection[str] | None = None) -> list[RunProgress]:
        """Read what is new in all logs, or in these. Return the runs read from their start."""
        begun: list[RunProgress] = []
        # Journals first: the other order loses a run that is sealed between the two listings.
        for run_id in (journals := self._unsealed(".jsonl", only)):
            try:
                self._follow(run_id, begun)
            except FileNotFoundError:
                continue  # sealed just now
            except OSError as error:
                warn_of_unreadable(self._store.journal(run_id), error)
        for run_id in self._unsealed(".parquet", only):
            self._sealed.add(run_id)
            self._tails.pop(run_id, None)
            self._read_sealed(self._store.sealed(run_id), begun)
        for run_id in self._tails.keys() - journals:  # gone, and not by being sealed
            del self._tails[run_id]
            self.runs.pop(run_id, None)
        return begun

    def is_live(self, run: RunProgress) -> bool:
        """Tell whether some process is working on this run."""
        try:
            return run.ending != "finished" and has_writer(self._store.journal(run.run_id))
        except FileNotFoundError:
            return True  # being sealed, as the next refresh will see

    def _unsealed(self, suffix: str, only: Collection[str] | None) -> set[str]:
        found = self._store.files(suffix).keys() - self._sealed
        return found if only is None else found.intersection(only)

    def _follow(self, run_id: str, begun: list[RunProgress]) -> None:
        while (read := self._tails[run_id].read(self._store.journal(run_id)))[1]:
            position, lines = read
            for number, line in enumerate(lines):
                with contextlib.suppress(KeyError, TypeError, ValueError):  # a resume names damage
                    row = dict(json.loads(line))
                    if position == number == 0:
                        begun.append(self._begin(run_id, row))
                    self.runs[run_id].add(row)

    def _read_sealed(self, path: Path, begun: list[RunProgress]) -> None:
        try:
            with pq.ParquetFile(path, page_checksum_verification=True) as file:
                # A log of an older format lacks the later columns, which pyarrow passes over.
                first = file.read_row_group(0, self._start_fields, use_threads=False).slice(0, 1)
                rows = file.read(_OF_EACH_EVENT, use_threads=False).to_pylist()
            begun.append(run := self._begin(path.stem, first.to_pylist()[0]))
            for row in rows:
                run.add(row)
        except (LookupError, OSError, ValueError, pa.ArrowException):
            warn(f"{path} is damaged, so the sweep does not count it. Restore it from a backup.")

    def _begin(self, run_id: str, row: Row) -> RunProgress:
        self.runs[run_id] = RunProgress(
            run_id, {name: row.get(name) for name in self._start_fields}
        )
        return self.runs[run_id]
