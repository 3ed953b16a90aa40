"""Imports MLE-bench's grading reports, as one run for each competition and seed."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel, StrictBool

from fmlbench.adapters.files import read_json, read_saved
from fmlbench.adapters.logs import BAD_RUN, Skipped, Source, validated
from fmlbench.adapters.numbers import finite
from fmlbench.digests import digest
from fmlbench.errors import InputError
from fmlbench.events import Event, RunEnded, RunStarted, Scored, StepEnded, StepStarted
from fmlbench.store.foreign import ForeignRun
from fmlbench.terminal import warn

_SPLITS = ("low", "medium", "high")


class _Grade(BaseModel):
    competition_id: str
    any_medal: StrictBool
    score: float | None = None
    gold_medal: bool | None = None
    silver_medal: bool | None = None
    bronze_medal: bool | None = None
    above_median: bool | None = None
    submission_exists: bool | None = None
    valid_submission: bool | None = None


class _Report(BaseModel):
    competition_reports: list[_Grade]

    def seeds(self) -> list[dict[str, _Grade]]:
        """Split the grades by seed. A competition that is graded again begins the next seed."""
        seeds: dict[int, dict[str, _Grade]] = defaultdict(dict)
        seen: Counter[str] = Counter()
        for entry in self.competition_reports:
            seeds[seen[entry.competition_id]][entry.competition_id] = entry
            seen[entry.competition_id] += 1
        return list(seeds.values())


def read(source: Source) -> Iterator[ForeignRun | Skipped]:
    """Yield a run for each seed and competition. One that a report lacks counts as no medal."""
    if not source.name:
        raise InputError("Grading reports do not name their agent. Add --name, as in --name aide.")
    reports: dict[str, tuple[str, _Report]] = {}
    for file in _json_files(source.path):
        place = source.below(file)
        is_report = file == source.path or "report" in file.name.lower()
        try:
            raw = read_json(file)
            if isinstance(raw, dict) and "competition_reports" in raw:
                is_report = True
            if is_report:
                report = validated(raw, _Report)
                content = digest(json.dumps(raw, sort_keys=True))
                if reports.setdefault(content, (place, report))[0] != place:
                    warn(f"{place} is a copy of {reports[content][0]}, and counts once.")
        except BAD_RUN as error:
            if is_report:
                yield Skipped(place, error)
    if not reports:
        raise InputError(f"There is no readable grading report in {source.path}. Check the path.")

    splits, seed = _split_lists(source), 0
    graded = {e.competition_id for _, each in reports.values() for e in each.competition_reports}
    competitions = sorted(graded.union(*splits.values()))
    for content, (place, report) in reports.items():
        for index, entries in enumerate(report.seeds()):
            if lacking := len(competitions) - len(entries):
                warn(f"{place} lacks {lacking} competitions, which count as no medal.")
            for competition in competitions:
                start = RunStarted(
                    task=competition,
                    agent=source.name,
                    metric="any_medal",
                    goal="max",
                    origin=f"mle-bench:{place}",
                    round=seed,
                )
                yield ForeignRun(
                    f"{place}, {competition}",
                    ["mle-bench", source.name, content, index, competition],
                    [start, *_graded(competition, entries.get(competition), splits)],
                )
            seed += 1


def _json_files(path: Path) -> list[Path]:
    """List the JSON files in the order of their numbers, so that group 10 follows group 9."""

    def natural(file: Path) -> str:
        return re.sub(r"\d+", lambda number: number[0].zfill(20), str(file))

    return sorted(path.rglob("[!.]*.json"), key=natural) if path.is_dir() else [path]


def _split_lists(source: Source) -> dict[str, set[str]]:
    """Return the competitions of each split.

    The lists come from `--checkout`, from below the path, or from the checkout that the path lies
    in.
    """
    near = (folder / "experiments/splits" for folder in source.path.resolve().parents)
    for folder in [source.checkout] if source.checkout else [source.path, *near]:
        files = {split: sorted(folder.rglob(f"{split}.txt")) for split in _SPLITS}
        if lists := {split: set(read_saved(f[0]).split()) for split, f in files.items() if f}:
            return lists
    if source.checkout:
        raise InputError(f"There is no low.txt, medium.txt or high.txt below {source.checkout}.")
    warn(
        "No split lists were found, so only the graded competitions count. Give --checkout "
        "MLE-bench's repository, with --replace."
    )
    return {}


def _graded(competition: str, entry: _Grade | None, splits: dict[str, set[str]]) -> Iterator[Event]:
    """Yield a run's events: the competition's splits as step 0, and its grade as step 1."""
    yield StepStarted(step=0)
    for split, members in splits.items():
        if competition in members:
            yield Scored(step=0, split="test", metric=f"split:{split}", value=len(members))
    yield StepEnded(step=0, status="ok")

    yield StepStarted(step=1, parent_step=0)
    for metric, value in entry or [("any_medal", False)]:
        if (number := float(value) if isinstance(value, bool) else finite(value)) is not None:
            yield Scored(step=1, split="test", metric=metric, value=number)
    if entry and (entry.any_medal or entry.valid_submission is not False):
        yield StepEnded(step=1, status="ok", test_score=float(entry.any_medal))
    else:
        reason = "no valid submission" if entry else "not in the report"
        yield StepEnded(step=1, status="no_result", reason=reason)
    yield RunEnded(status="finished")
