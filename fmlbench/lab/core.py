"""The Lab."""

import os
import random
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from fmlbench.errors import BudgetSpent, FmlbenchError, RunStopped
from fmlbench.events import EditRefused, Event, ModelCalled, StepStarted
from fmlbench.lab.baseline import IDEA
from fmlbench.lab.edits import MAX_FILE_BYTES, MAX_FILES, Scope, edit_events
from fmlbench.lab.evaluator import Evaluator, Outcome
from fmlbench.lab.options import RunOptions
from fmlbench.lab.ready import ReadyTask
from fmlbench.lab.records import ending_events, visible_step
from fmlbench.lab.step import Candidate, Edits, Step, TaskBrief
from fmlbench.lab.workers import Workers
from fmlbench.store.history import with_edits
from fmlbench.store.journal import Journal


@dataclass(frozen=True)
class _Proposal:
    number: int
    parent: Step
    idea: str
    edits: Edits


class Lab:
    """What an agent acts through. Made by `fmlbench run` or `open_lab`."""

    def __init__(
        self,
        task: ReadyTask,
        options: RunOptions,
        journal: Journal,
        workers: Workers,
        baseline: list[Event],
        on_step: Callable[["Lab", Step], None],
    ) -> None:
        self._ready = task
        self._options = options
        self._journal = journal
        self._workers = workers
        self._on_step = on_step
        self._scope = Scope(task.spec, task.snapshot, task.editable_files)
        self._baseline = visible_step(baseline, None, IDEA, task.editable_files, options.feedback)
        self._best = self._baseline
        self._steps = {0: self._baseline}
        self._stepping = threading.Lock()
        self._keeping = threading.Lock()
        self.run_id = journal.run_id
        self.task = _brief(task, self._baseline)
        self.params: dict[str, Any] = options.model_dump()["params"]
        self.rng = random.Random(options.seed)

    @property
    def baseline(self) -> Step:
        return self._baseline

    @property
    def best(self) -> Step:
        """The best so far, the baseline included; the earliest on a tie."""
        return self._best

    @property
    def steps(self) -> list[Step]:
        return [self._steps[number] for number in sorted(self._steps) if number]

    @property
    def steps_left(self) -> int:
        return self._options.steps - self._steps_taken

    @property
    def _steps_taken(self) -> int:
        return len(self._steps) - 1

    def step(self, files: Edits, parent: Step | int | None = None, idea: str = "") -> Step:
        """Lay `files` over the parent (by default the baseline), then run and score the result.

        `files` maps a path to its whole new text, or to None to delete it. A bad candidate is a
        step with a bad status, never an exception.
        """
        return self.step_all([Candidate(files, parent, idea)])[0]

    def step_all(self, candidates: Iterable[Candidate | Mapping[str, Any]]) -> list[Step]:
        """Take several steps at once, numbered and returned in the order given.

        Each is a `Candidate`, the arguments of `step` as a tuple or a dict, or just the files.
        Those beyond the budget are left out.
        """
        given = [_candidate(each) for each in candidates]
        with self._stepping:
            if given and not self.steps_left:
                raise BudgetSpent("steps")
            proposals = [
                _Proposal(number, self._parent(parent), str(idea or ""), _edits(files))
                for number, (files, parent, idea) in enumerate(
                    given[: self.steps_left], start=self._steps_taken + 1
                )
            ]
            with self._harness_at_work():
                return self._workers.map(self._take, proposals)

    def paths(self) -> list[str]:
        """Every file of the repository as the task ships it."""
        return self._ready.snapshot.paths

    def read(self, path: str | os.PathLike[str]) -> str:
        """A file of the repository as the task ships it."""
        name = os.fspath(path).removeprefix("./")
        if name not in self._ready.snapshot:
            raise FileNotFoundError(f"{name} is not in the repository; see lab.paths()")
        return self._ready.snapshot.read(name).decode(errors="replace")

    def record_usage(self, **columns: Any) -> None:
        """Log a call that the agent made with its own client. Takes the columns of `llm_calls`."""
        columns.setdefault("step", self._steps_taken + 1)
        try:
            call = ModelCalled(**columns)
        except ValidationError as error:
            details = error.errors()[0]
            raise ValueError(f"record_usage: {details['loc'][0]}: {details['msg']}") from None
        with self._harness_at_work():
            self._journal.append(call)

    def _parent(self, parent: Step | int | None) -> Step:
        number = parent.number if isinstance(parent, Step) else parent or 0
        own = self._steps.get(number) if isinstance(number, int) else None
        if own is None or (isinstance(parent, Step) and parent.files != own.files):
            raise ValueError(f"The parent must be a step of this run, not {parent!r}")
        return own

    def _take(self, evaluator: Evaluator, proposal: _Proposal) -> Step:
        number, parent = proposal.number, proposal.parent
        started = StepStarted(step=number, parent_step=parent.number, idea=proposal.idea)
        if refusals := self._scope.refusals(proposal.edits, parent.files):
            files = parent.files
            self._journal.append(started, *_refused_events(proposal, refusals))
            reason = "; ".join(f"{p[:200]!r} {why}" for p, why in list(refusals.items())[:10])
            ending = ending_events(number, files, Outcome.failed("rejected", reason, "", 0))
        else:
            files = with_edits(parent.files, proposal.edits)
            self._journal.append(started, *edit_events(number, parent.files, files))
            outcome = evaluator.evaluate(number, files, self._journal.append)
            ending = ending_events(number, files, outcome, unchanged=files == parent.files)
        self._journal.append(*ending)
        return self._keep(
            visible_step(ending, parent, proposal.idea, files, self._options.feedback)
        )

    def _keep(self, step: Step) -> Step:
        with self._keeping:
            self._steps[step.number] = step
            self._best = max(self._best, step, key=self._merit)
            self._on_step(self, step)
        return step

    def _merit(self, step: Step) -> tuple[float, int]:
        if step.score is None:
            return -float("inf"), -step.number
        return step.score if self.task.goal == "max" else -step.score, -step.number

    @contextmanager
    def _harness_at_work(self) -> Iterator[None]:
        """A fault in here is neither the agent's nor the candidate's, and stops the run."""
        if self._journal.closed:
            raise FmlbenchError("This run has ended. Use the Lab inside its `with` block.")
        try:
            yield
        except (OSError, FmlbenchError) as error:
            raise RunStopped(str(error)) from error


def _candidate(given: Candidate | Mapping[str, Any]) -> Candidate:
    if not isinstance(given, Mapping):
        return Candidate(*given)
    return Candidate(**given) if isinstance(given.get("files"), Mapping) else Candidate(given)


def _edits(files: Edits) -> Edits:
    if not isinstance(files, Mapping):
        raise TypeError(f"files must map each path to its text, not be a {type(files).__name__}")
    for path, text in files.items():
        if not isinstance(text, str | None):
            raise TypeError(f"The text of {path} must be a str or None, not {type(text).__name__}")
    return {os.fsdecode(path).removeprefix("./"): text for path, text in files.items()}


def _refused_events(proposal: _Proposal, refusals: dict[str, str]) -> list[EditRefused]:
    return [
        EditRefused(
            step=proposal.number,
            path=path[:4096],
            content=text and text[:MAX_FILE_BYTES],
            reason=refusals.get(path),
        )
        for path, text in list(proposal.edits.items())[:MAX_FILES]
    ]


def _brief(task: ReadyTask, baseline: Step) -> TaskBrief:
    spec, metric = task.spec, task.spec.metric
    return TaskBrief(
        name=spec.name,
        description=spec.description,
        editable=tuple(spec.editable),
        protected=tuple(spec.protected),
        suggested=tuple(spec.suggested or task.editable_files),
        commands=tuple(stage.run for stage in spec.stage),
        metric=metric.name,
        goal=metric.goal,
        best=metric.best,
        worst=baseline.score if isinstance(metric.worst, str) else metric.worst,
        profile=task.profile,
    )
