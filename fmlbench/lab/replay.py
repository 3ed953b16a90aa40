"""What a run's earlier attempts did, so that it is answered from the log and not done again."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TypeVar

from fmlbench.errors import RunStopped
from fmlbench.events import (
    BaselineFile,
    Event,
    FileEdited,
    ModelCalled,
    RunResumed,
    Scored,
    StepEnded,
    StepStarted,
    StepTested,
    ValueRecorded,
)
from fmlbench.store.rows import Row, event_of

Logged = TypeVar("Logged", bound=Event)


class Diverged(RunStopped):
    def __init__(self, how: str) -> None:
        super().__init__(
            f"the agent has diverged from its log: {how}. Restore the agent's code as it was. "
            "Whatever would not repeat, such as a clock or a client of its own, belongs in "
            "lab.recorded, and random numbers come from lab.rng."
        )


@dataclass
class LoggedStep:
    started: StepStarted
    edits: dict[str, str | None] = field(default_factory=dict)
    ending: list[Event] = field(default_factory=list)
    late_test_score: float | None = None

    @property
    def ended(self) -> StepEnded | None:
        last = self.ending[-1] if self.ending else None
        return last if isinstance(last, StepEnded) else None


class Replay:
    """Empty for a new run."""

    def __init__(self, rows: Iterable[Row] = ()) -> None:
        self.steps: dict[int, LoggedStep] = {}  # each as its last attempt left it
        self.calls: list[ModelCalled] = []
        self._replies: dict[str, deque[ModelCalled]] = defaultdict(deque)
        self._values: dict[str, deque[ValueRecorded]] = defaultdict(deque)
        self._usage: Counter[str] = Counter()
        self._failures: list[ValueRecorded] = []
        for row in rows:
            self._add(event_of(row))
        self.last_ended = max((n for n, step in self.steps.items() if step.ended), default=0)

    def _add(self, event: Event) -> None:
        number = event.step or 0
        match event:
            case RunResumed():
                self._failures.clear()
            case StepStarted():
                self._keep_failures()
                self.steps[number] = LoggedStep(event)
            case BaselineFile() | FileEdited():
                self.steps[number].edits[event.path] = event.content
            case Scored() | StepEnded() if not self.steps[number].ended:
                self.steps[number].ending.append(event)
            case StepTested():
                self.steps[number].late_test_score = event.test_score
            case ValueRecorded() if event.kind:
                self._failures.append(event)
            case ValueRecorded():
                self._keep_failures()
                self._values[event.key].append(event)
            case ModelCalled():
                call = event.model_copy(update={"request": None})  # too bulky to keep
                self.calls.append(call)
                if call.request_hash:
                    self._replies[call.request_hash].append(call)
                else:
                    self._usage[_counts(call)] += 1

    def _keep_failures(self) -> None:
        """The agent got past these. One that ended its attempt is tried afresh instead."""
        for failure in self._failures:
            self._values[failure.key].append(failure)
        self._failures.clear()

    def ended_step(self, number: int) -> LoggedStep | None:
        logged = self.steps.get(number)
        return logged if logged and logged.ended else None

    def next_reply(self, request_hash: str) -> ModelCalled | None:
        return _next(self._replies[request_hash])

    def next_value(self, key: str) -> ValueRecorded | None:
        return _next(self._values[key])

    def forget_calls_before(self, step: int) -> None:
        """For an agent that does not replay, so that a key's next result is not an old one."""
        for replies in self._replies.values():
            _drop_before(replies, step)
        for values in self._values.values():
            _drop_before(values, step)

    def repeats(self, usage: ModelCalled) -> bool:
        """Whether the log holds this report already. Each logged one is matched once."""
        logged = self._usage[_counts(usage)] > 0
        self._usage[_counts(usage)] -= logged
        return logged


def _next(queue: deque[Logged]) -> Logged | None:
    return queue.popleft() if queue else None


def _drop_before(queue: deque[Logged], step: int) -> None:
    while queue and (queue[0].step or 0) < step:
        queue.popleft()


def _counts(usage: ModelCalled) -> str:
    return usage.model_dump_json(include={"step", "model", "input_tokens", "output_tokens"})
