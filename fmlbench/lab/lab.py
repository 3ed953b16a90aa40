"""The Lab."""

import os
import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from fmlbench.errors import BudgetSpent
from fmlbench.evaluation.baseline import IDEA
from fmlbench.evaluation.stages import EvalConfig, Evaluator
from fmlbench.evaluation.workers import Workers
from fmlbench.events import Event
from fmlbench.lab.asking import Question, Reply
from fmlbench.lab.budget import Budget
from fmlbench.lab.edits import Scope
from fmlbench.lab.model_calls import Calls
from fmlbench.lab.options import RunOptions
from fmlbench.lab.proposals import Proposal, as_candidate, as_edits
from fmlbench.lab.randomness import CountingRandom
from fmlbench.lab.recording import Recording
from fmlbench.lab.records import ending_events, visible_step
from fmlbench.lab.replay import Diverged, Replay
from fmlbench.lab.run_log import RunLog
from fmlbench.lab.site import Site
from fmlbench.lab.types import Candidate, Edits, Step, TaskBrief
from fmlbench.task.prepared import PreparedTask


class Lab:
    """What an agent acts through. Made by `fmlbench run` or `open_lab`."""

    def __init__(
        self,
        task: PreparedTask,
        options: RunOptions,
        conditions: EvalConfig,
        recorder: RunLog,
        workers: Workers,
        replay: Replay,
        on_step: Callable[["Lab", Step], None],
    ) -> None:
        self._ready = task
        self._options = options
        self._recorder = recorder
        self._workers = workers
        self._replay = replay
        self._on_step = on_step
        self._budget = Budget(options, lambda: recorder.journal.elapsed, replay.calls)
        self.rng = CountingRandom(options.seed)
        self._recording = Recording(recorder, replay, self.rng)
        self._calls = Calls(options, recorder, replay, self._budget, self._recording)
        self._site = Site(task, options, conditions, self._budget, recorder, replay)
        self._scope = Scope(task.spec, task.snapshot, task.editable_files)
        measured = replay.steps[0].ending
        self._baseline = visible_step(measured, None, IDEA, task.editable_files, options.feedback)
        self._best = self._baseline
        self._steps = {0: self._baseline}
        self._stepping = threading.Lock()
        self._keeping = threading.Lock()
        self.run_id = recorder.journal.run_id
        self.task = _brief(task, self._baseline)
        self.model = options.model
        self.params: dict[str, Any] = options.model_dump()["params"]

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
        """0 also once the run's time, tokens or money are spent."""
        return 0 if self.stop_reason else self._options.steps - self._steps_taken

    @property
    def stop_reason(self) -> str | None:
        """The budget that is spent, if any. A step that has been paid for may still be taken."""
        taken = self._steps_taken
        if taken >= self._options.steps:
            return "steps"
        if taken < self._replay.last_ended:
            return None
        return "max_time" if self._budget.seconds_left() <= 0 else self._budget.overspent(taken)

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
        given = [as_candidate(each) for each in candidates]
        with self._stepping:
            numbers = self._next_numbers() if given else range(0)
            proposals = [self._proposal(*pair) for pair in zip(numbers, given, strict=False)]
            return self._take_all(proposals)

    def reject(self, reason: str, parent: Step | int | None = None, idea: str = "") -> Step:
        """Spend a step on an edit that could not be applied."""
        return self.step_all([Candidate({}, parent, idea, str(reason) or "no reason given")])[0]

    def paths(self) -> list[str]:
        """Every file of the repository as the task ships it."""
        return self._ready.snapshot.paths

    def read(self, path: str | os.PathLike[str]) -> str:
        """A file of the repository as the task ships it."""
        name = os.fspath(path).removeprefix("./")
        if name not in self._ready.snapshot:
            raise FileNotFoundError(f"{name} is not in the repository; see lab.paths()")
        return self._ready.snapshot.read(name).decode(errors="replace")

    def ask(self, messages: Question) -> Reply:
        """One logged call to the run's model. Returns the reply's text."""
        return self._calls.ask(self._steps_taken + 1, messages)

    def record_usage(self, **columns: Any) -> None:
        """Log a call that the agent made with its own client. Takes the columns of `llm_calls`."""
        self._calls.record_usage(self._steps_taken + 1, columns)

    def recorded(self, key: str, function: Callable[[], object]) -> Any:
        """Call `function` and log its JSON result; on resume, return that without calling.

        A key may be used again: its results come back in their order.
        """
        return self._recording.result(self._steps_taken + 1, str(key), function)

    def catch_up(self) -> None:
        """Take up the logged steps, for an agent that goes on from them instead of replaying."""
        while (number := self._steps_taken + 1) <= self._replay.last_ended:
            # One that was cut off among others that ended is run again here.
            logged = self._replay.steps[number]
            parent = self._steps[logged.started.parent_step or 0]
            proposal = Proposal(number, parent, logged.started.idea or "", logged.edits, {})
            self.rng.skip_to(logged.started.rng_position or 0)
            if logged.ended:
                self._keep(proposal, logged.ending)
            elif not self._take_all([proposal]):
                break
        self._replay.forget_calls_before(self._steps_taken + 1)

    def _next_numbers(self) -> range:
        if self._recording.active:
            raise ValueError("Take steps outside lab.recorded: a resume would skip them.")
        if reason := self.stop_reason:
            raise BudgetSpent(reason)
        return range(self._steps_taken + 1, self._options.steps + 1)

    def _proposal(self, number: int, candidate: Candidate) -> Proposal:
        parent, edits = self._parent(candidate.parent), as_edits(candidate.files)
        refusals = self._scope.refusals(edits, parent.files)
        idea = str(candidate.idea or "")
        return Proposal(number, parent, idea, edits, refusals, candidate.rejection)

    def _parent(self, parent: Step | int | None) -> Step:
        number = parent.number if isinstance(parent, Step) else parent or 0
        own = self._steps.get(number) if isinstance(number, int) else None
        if own is None or (isinstance(parent, Step) and parent.files != own.files):
            raise ValueError(f"The parent must be a step of this run, not {parent!r}")
        return own

    def _take_all(self, proposals: list[Proposal]) -> list[Step]:
        with self._recorder.at_work() as journal:
            endings = {p.number: self._logged_ending(p) for p in proposals}
            # All are logged before any runs, so that a resume can fill a gap between them.
            opening: list[Event] = []
            for proposal in proposals:
                if not endings[proposal.number]:
                    endings[proposal.number] = rejection = proposal.rejection_events()
                    opening += [*proposal.opening_events(self.rng.position), *rejection]
            if opening:
                journal.append(*opening)
            for proposal in proposals:
                if ending := endings[proposal.number]:
                    self._keep(proposal, ending)
            self._workers.map(self._run, [p for p in proposals if not endings[p.number]])
            steps = [self._steps[p.number] for p in proposals if p.number in self._steps]
            if proposals and not steps:
                raise BudgetSpent("max_time")
            return steps

    def _logged_ending(self, proposal: Proposal) -> list[Event]:
        if not (logged := self._replay.ended_step(proposal.number)):
            return []
        if logged.started.proposal_hash != proposal.hash:
            raise Diverged(f"step {proposal.number} has other code or another parent")
        return logged.ending

    def _run(self, evaluator: Evaluator, proposal: Proposal) -> None:
        if self._budget.seconds_left() <= 0 and proposal.number > self._replay.last_ended:
            return
        number, files, log = proposal.number, proposal.files, self._recorder.journal.append
        again = number in self._replay.steps
        outcome = evaluator.evaluate(number, files, log, self._budget.seconds_left, again=again)
        ending = ending_events(number, files, outcome, unchanged=files == proposal.parent.files)
        log(*ending)
        self._keep(proposal, ending)

    def _keep(self, proposal: Proposal, ending: list[Event]) -> None:
        feedback = self._options.feedback
        step = visible_step(ending, proposal.parent, proposal.idea, proposal.files, feedback)
        with self._keeping:
            self._steps[step.number] = step
            self._best = max(self._best, step, key=self._merit)
            if not self._replay.ended_step(step.number):
                self._on_step(self, step)

    def _merit(self, step: Step) -> tuple[float, int]:
        if step.score is None:
            return -float("inf"), -step.number
        return step.score if self.task.goal == "max" else -step.score, -step.number


def site_of(lab: Lab) -> Site:
    """For the harness's own adapters. No part of what an agent may use."""
    return lab._site


def _brief(task: PreparedTask, baseline: Step) -> TaskBrief:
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
