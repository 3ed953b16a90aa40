"""Imports a results folder of the official FML-bench harness."""

import contextlib
import json
import math
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, RootModel

from fmlbench.adapters.files import read_json
from fmlbench.adapters.logs import BAD_RUN, Skipped, Source, validated
from fmlbench.adapters.logs.files.baselines import read_baselines
from fmlbench.adapters.numbers import finite
from fmlbench.adapters.official.checkout import TASKS_FOLDER, Checkout
from fmlbench.adapters.official.known_tasks import warn_if_unsound
from fmlbench.adapters.official.scale import Scale, breaks_constraint
from fmlbench.adapters.results.fml import reports_violation, sections
from fmlbench.diffs import Files, code_hash
from fmlbench.errors import InputError
from fmlbench.events import (
    BaselineFile,
    Count,
    Event,
    ModelCalled,
    RunEnded,
    RunStarted,
    Scored,
    StepEnded,
    StepStarted,
    StepStatus,
)
from fmlbench.lab.edits import edit_events
from fmlbench.ranking import selected_step
from fmlbench.store.foreign import ForeignRun
from fmlbench.terminal import warn

_SUMMARY, _SNAPSHOTS = "summary.json", "step_snapshots"
_GIVE_CHECKOUT = "Give --checkout an official checkout that has it, with --replace."
_StepCode = RootModel[dict[str, str | None]]


class _Tokens(BaseModel):
    prompt_tokens: Count | None = None
    completion_tokens: Count | None = None
    total_tokens: Count | None = None

    @property
    def counts(self) -> tuple[int, int] | None:
        """Return the input and output tokens. Some providers count reasoning in the total alone."""
        if self.prompt_tokens is None or self.completion_tokens is None:
            return None
        rest = (self.total_tokens or 0) - self.prompt_tokens
        return self.prompt_tokens, max(self.completion_tokens, rest)


class _Result(BaseModel):
    success: Any = None
    primary_metric: Any = None
    results: Any = None
    filtered_results: Any = None
    error: Any = None


class _Step(BaseModel):
    step_id: Count
    idea_id: Any = None
    idea_description: str | None = None
    action: str | None = None
    primary_metric: Any = None
    val_result: _Result | None = None
    token_usage: _Tokens | None = None
    step_duration_seconds: Any = None
    metadata: dict[str, Any] | None = None


class _Task(BaseModel):
    metric: str
    metric_direction: Literal["higher", "lower"]
    target_files: list[str] = []


class _Summary(BaseModel):
    benchmark: Annotated[str, Field(pattern=r"^[^/.][^/]*$")]
    agent: str
    model: str | None = None
    agent_params: dict[str, Any] | None = None
    task_config: _Task
    baseline_primary_metric: Any = None
    best_val_metric: Any = None
    total_duration_seconds: Annotated[float, Field(ge=0, lt=1e10)] | None = None
    token_usage: _Tokens | None = None
    test_result: _Result | None = None
    val_steps: list[_Step]


def read(source: Source) -> Iterator[ForeignRun | Skipped]:
    """Yield each run below the source's folder, or why it is skipped."""
    if source.path.name == _SUMMARY:
        source = replace(source, path=source.path.parent)
    folders = list(_run_folders(source.path))
    if not folders:
        raise InputError(f"There is no {_SUMMARY} below {source.path}. Name a results folder.")
    checkout = Checkout.find(source.checkout, source.path)
    baselines = read_baselines(source.baselines) if source.baselines else {}
    for folder in folders:
        try:
            yield _OfficialRun(source, folder, checkout, baselines).translate()
        except BAD_RUN as error:
            yield Skipped(source.below(folder), error)


def _run_folders(top: Path) -> Iterator[Path]:
    """Yield the folders that hold a run, but for hidden and deprecated ones."""
    for folder, below, files in os.walk(top):
        if _SUMMARY in files or _SNAPSHOTS in below:
            below.clear()
            yield Path(folder)
        no_results = {TASKS_FOLDER, "workspace"} if TASKS_FOLDER in below else set()
        below[:] = sorted(
            name
            for name in set(below) - no_results
            if not name.startswith(("_", ".")) and not name.endswith("_deprecated")
        )


class _OfficialRun:
    """One run's folder, which `translate` turns into events."""

    def __init__(
        self, source: Source, folder: Path, checkout: Checkout | None, baselines: dict[str, float]
    ) -> None:
        if not (folder / _SUMMARY).exists():
            raise InputError(f"it has no {_SUMMARY}, so it did not finish.")
        self._source, self._folder, self._checkout = source, folder, checkout
        self._raw = read_json(folder / _SUMMARY)
        self._summary = summary = validated(self._raw, _Summary)
        self._task, config = summary.benchmark, summary.task_config
        self._scale = Scale(self._task, config.metric, config.metric_direction)
        self._given_baseline = baselines.get(self._task.casefold())
        self._baseline_code: Files = {}
        if checkout:
            self._baseline_code = checkout.baseline_code(self._task, config.target_files)

    def translate(self) -> ForeignRun:
        warn_if_unsound(self._task)
        events = [self._start(), *self._baseline(), *self._steps(), *self._calls()]
        return ForeignRun(
            self._source.below(self._folder),
            ["fml", json.dumps(self._raw, sort_keys=True)],
            [*events, RunEnded(status="finished")],
            _time_in(self._folder.resolve().name),
            self._summary.total_duration_seconds,
        )

    def _start(self) -> RunStarted:
        summary, scale = self._summary, self._scale
        settings = json.loads(json.dumps(summary.agent_params or {}), parse_constant=str)
        limits = scale.range(scale.score(summary.baseline_primary_metric))
        if not limits:
            warn(f"The range of {self._task} is not known, so its improvements are NULL.")
        return RunStarted(
            task=self._task,
            agent=self._source.name or summary.agent,
            model=summary.model,
            metric=scale.metric,
            goal=scale.goal,
            origin=f"fml:{self._source.below(self._folder)}",
            # Time limits differ by task, and would split one agent into several entries.
            params={
                key: value
                for key, value in settings.items()
                if key != "max_steps" and not key.endswith("timeout")
            },
            settings=settings,
            steps_assigned=settings.get("max_steps"),
            scoring="self_reported",
            feedback="val",
            **(limits.fields if limits else {}),
        )

    def _datasets(self) -> list[str]:
        """List the datasets that make up the score, from the checkout or else from the summary."""
        if self._checkout:
            by_task, unreadable = self._checkout.datasets
            if unreadable:
                raise InputError(f"{unreadable[0]} is no task configuration. Restore it.")
            if self._task in by_task:
                return by_task[self._task]
        results = [self._summary.test_result, *(s.val_result for s in self._summary.val_steps)]
        kept = (result.filtered_results for result in results if result)
        return next((list(each) for each in kept if isinstance(each, dict) and each), [])

    def _baseline(self) -> Iterator[Event]:
        """Yield the events of step 0. The run itself has neither its code nor its test score."""
        val = self._scale.score(self._summary.baseline_primary_metric)
        test = self._baseline_test(val)
        if not self._baseline_code:
            warn(f"No baseline source for {self._task}, so its reach is NULL. {_GIVE_CHECKOUT}")
        yield StepStarted(step=0)
        for path, content in sorted(self._baseline_code.items()):
            yield BaselineFile(step=0, path=path, content=content)
        yield from self._scores(0, val, test)
        known = code_hash(self._baseline_code) if self._baseline_code else None
        yield StepEnded(step=0, status="ok", val_score=val, test_score=test, code_hash=known)

    def _baseline_test(self, own_val: float | None) -> float | None:
        """Return the baseline's test score, unless the checkout's is that of another baseline."""
        if self._given_baseline is not None:
            self._check_given_baseline(self._given_baseline, own_val)
            return self._given_baseline
        if self._source.baselines:
            warn(f"{self._source.baselines} gives no baseline for {self._task}. Add a row for it.")
        val, test = self._recorded("val"), self._recorded("test")
        if test is None:
            warn(
                f"No baseline test score for {self._task}, so its improvements are NULL. "
                f"{_GIVE_CHECKOUT} Or give --baselines table_raw_performance.csv."
            )
        elif (
            val is not None and own_val is not None and not math.isclose(val, own_val, rel_tol=1e-6)
        ):
            warn(
                f"The validation baselines of {self._task} differ: {own_val:.6g} in the run, and "
                f"{val:.6g} in the checkout. The checkout's test baseline is therefore not the "
                "run's, and its improvements are NULL. Give the right ones with --baselines "
                "table_raw_performance.csv, or the run's own checkout, and add --replace."
            )
            return None
        return test

    def _check_given_baseline(self, given: float, own_val: float | None) -> None:
        limits = self._scale.range(own_val)
        if limits and not limits.holds(given):
            raise InputError(
                f"{self._source.baselines} gives {self._task} the baseline {given:g}, but "
                f"{self._scale.metric} runs from {limits.best:g} to {limits.worst}. Correct it."
            )

    def _recorded(self, split: str) -> float | None:
        """Return the score that the checkout records for the baseline."""
        if not self._checkout:
            return None
        results = self._checkout.baseline_results(self._task, split)
        return self._scale.score_in(results, self._datasets())

    def _scores(self, step: int, val: float | None, test: float | None) -> Iterator[Scored]:
        if val is not None:
            yield Scored(step=step, split="val", metric=self._scale.metric, value=val)
        if test is not None:
            yield Scored(step=step, split="test", metric=self._scale.metric, value=test)

    def _steps(self) -> Iterator[Event]:
        """Yield the events of each step. Only the selected step has a test score."""
        steps = dict(enumerate(self._summary.val_steps, start=1))
        vals = {number: self._val(step) for number, step in steps.items()}
        selected = selected_step(vals, self._scale.goal)
        code, numbers = {0: self._baseline_code}, dict[str, int]()
        for number, step in steps.items():
            parent = _parent(step, numbers)
            numbers[str((step.metadata or {}).get("node_id") or step.idea_id)] = number
            before, files = code[parent or 0], self._snapshot(step)
            code[number] = before if files is None else files
            val = vals[number]
            test = self._test() if number == selected else None
            result = step.val_result or _Result()
            yield StepStarted(step=number, parent_step=parent, idea=step.idea_description or None)
            yield from edit_events(number, before, code[number])
            yield from self._scores(number, val, test)
            for dataset, means in sections(result.results, "means"):
                for name, value in means.items():
                    if (found := finite(value)) is not None:
                        metric = f"{dataset}/{name}"
                        yield Scored(step=number, split="val", metric=metric, value=found)
            yield StepEnded(
                step=number,
                status="ok" if val is not None else _failure(result),
                val_score=val,
                test_score=test,
                code_hash=None if files is None else code_hash(files),
                unchanged=None if files is None or parent is None else files == before,
                seconds=finite(step.step_duration_seconds),
                feedback_text=str(result.error) if result.error else None,
            )

    def _val(self, step: _Step) -> float | None:
        if step.val_result and step.val_result.success is True:
            return self._scale.score(step.primary_metric)
        return None

    def _test(self) -> float | None:
        """Return the test score from the final test's own files, or else from the summary."""
        if self._summary.best_val_metric is None:
            return None
        if executions := sorted(self._folder.glob("*final_test/run_final_test/execution_*/")):
            file = executions[-1] / "test_info.json"
            if any(executions[-1].glob("records/bug_test_*.json")) or not file.is_file():
                return None
            results = read_json(file)
            score = self._scale.score_in(results, self._datasets())
        else:
            result = self._summary.test_result or _Result()
            results = result.results
            score = self._scale.score(result.primary_metric) if result.success is True else None
        return None if breaks_constraint(results) else score

    def _snapshot(self, step: _Step) -> Files | None:
        """Return a step's code, or None if it was not saved."""
        file = self._folder / _SNAPSHOTS / f"step_{step.step_id:04d}_code.json"
        if not file.is_file():
            return None
        files = dict(self._baseline_code)
        targets = sorted({*self._summary.task_config.target_files, *files}, key=len, reverse=True)
        for key, text in validated(read_json(file), _StepCode).root.items():
            target = next((each for each in targets if f"/{key}".endswith(f"/{each}")), None)
            if target and text is not None:
                files[target] = text
        return files or None

    def _calls(self) -> Iterator[ModelCalled]:
        """Yield the tokens that each step used, and the rest of the run's total.

        The total is the official figure. Some agents' step counts exceed it, and those are left
        out.
        """
        usage, model = self._summary.token_usage, self._summary.model
        by_step = {
            number: step.token_usage.counts
            for number, step in enumerate(self._summary.val_steps, start=1)
            if step.token_usage and step.token_usage.counts
        }
        if not usage or not usage.counts:
            yield ModelCalled(model=model)
            return
        rest = [usage.counts[side] - sum(c[side] for c in by_step.values()) for side in (0, 1)]
        if min(rest) < 0:
            by_step, rest = {}, list(usage.counts)
        for number, (sent, received) in by_step.items():
            yield ModelCalled(step=number, model=model, input_tokens=sent, output_tokens=received)
        if any(rest) or not by_step:
            yield ModelCalled(model=model, input_tokens=rest[0], output_tokens=rest[1])


def _parent(step: _Step, numbers: dict[str, int]) -> int | None:
    """Return the number of a step's parent, or None, since only some agents record it."""
    metadata = step.metadata or {}
    if metadata.get("parent_id") and str(metadata["parent_id"]) in numbers:
        return numbers[str(metadata["parent_id"])]
    return 0 if step.action == "draft" or metadata.get("generation") == 1 else None


def _failure(result: _Result) -> StepStatus:
    if result.success is True:
        return "no_result"
    if reports_violation(str(result.error)):
        return "violation"
    return "timeout" if str(result.error).startswith("Timeout") else "crashed"


def _time_in(name: str) -> datetime | None:
    """Return the time with which a run folder's name begins, if any."""
    with contextlib.suppress(ValueError):
        if found := re.match(r"\d{8}_\d{6}", name):
            return datetime.strptime(found[0], "%Y%m%d_%H%M%S")
    return None
