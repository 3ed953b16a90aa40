"""Answering a resumed agent from its log, so that nothing is done or paid for again.

`Replay` holds what earlier attempts logged. `RecordedValues` does the same for `lab.recorded`.
"""

import json
import sys
import threading
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar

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
from fmlbench.keys import known_secrets, secrets_in
from fmlbench.lab.run_log import RunLog
from fmlbench.lab.types import CountingRandom
from fmlbench.llm.completion import dig
from fmlbench.llm.messages import size_of
from fmlbench.store.rows import Row, event_of
from fmlbench.terminal import warn

Logged = TypeVar("Logged", bound=Event)


class Diverged(RunStopped):
    """A resumed agent does not do what its log says that it did."""

    def __init__(self, how: str) -> None:
        super().__init__(
            f"the agent has diverged from its log: {how}. Restore the agent's code as it was. "
            "Whatever would not repeat, such as a clock or a client of its own, belongs in "
            "lab.recorded, and random numbers come from lab.rng."
        )


@dataclass
class LoggedStep:
    """A step as its last attempt left it."""

    started: StepStarted
    edits: dict[str, str | None] = field(default_factory=dict)
    ending: list[Event] = field(default_factory=list)

    @property
    def ended(self) -> StepEnded | None:
        last = self.ending[-1] if self.ending else None
        return last if isinstance(last, StepEnded) else None


class Replay:
    """The steps, replies and recorded values in a run's log. A new run's has only the baseline."""

    def __init__(self, rows: Iterable[Row] = ()) -> None:
        self.steps: dict[int, LoggedStep] = {}
        self.tested: set[int] = set()  # the steps whose test stages ran after the search
        self.calls: list[ModelCalled] = []
        self.longest_read: dict[str | None, int] = {}  # each model's longest prompt with a reply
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
                self.tested.add(number)
            case ValueRecorded() if event.kind:
                self._failures.append(event)
            case ValueRecorded():
                self._keep_failures()
                self._values[event.key].append(event)
            case ModelCalled():
                call = event.model_copy(update={"request": None})  # too bulky to keep
                self.calls.append(call)
                if event.request and not event.reason:
                    size = size_of(dig(event.request, "messages") or event.request)
                    self.longest_read[call.model] = max(self.longest_read.get(call.model, 0), size)
                if call.request_hash:
                    self._replies[call.request_hash].append(call)
                else:
                    self._usage[_counts(call)] += 1

    def _keep_failures(self) -> None:
        """Queue the exceptions that the agent got past. One that ended an attempt is tried anew."""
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
        """Drop the replies and values of earlier steps, for an agent that will not replay those."""
        for replies in self._replies.values():
            _drop_before(replies, step)
        for values in self._values.values():
            _drop_before(values, step)

    def repeats(self, usage: ModelCalled) -> bool:
        """Tell whether the log holds this report already. Each logged one is matched once."""
        if not self._usage[_counts(usage)]:
            return False
        self._usage[_counts(usage)] -= 1
        return True

    def forget_usage(self) -> None:
        """Take every later report of usage for a new call, however like a logged one it is."""
        self._usage.clear()


def _next(queue: deque[Logged]) -> Logged | None:
    return queue.popleft() if queue else None


def _drop_before(queue: deque[Logged], step: int) -> None:
    while queue and (queue[0].step or 0) < step:
        queue.popleft()


def _counts(usage: ModelCalled) -> str:
    return usage.model_dump_json(include={"step", "model", "input_tokens", "output_tokens"})


class RecordedValues:
    """`lab.recorded`: a function's result, logged once and given back on every resume."""

    def __init__(self, log: RunLog, replay: Replay, rng: CountingRandom) -> None:
        self._log = log
        self._replay = replay
        self._rng = rng
        self._thread = threading.local()

    @property
    def active(self) -> bool:
        """Whether this thread is inside a recorded function, which a resume would skip whole."""
        return getattr(self._thread, "active", False)

    def result(self, step: int, key: str, function: Callable[[], object]) -> Any:
        if self.active:
            return _as_logged(key, function())
        logged = self._replay.next_value(ValueRecorded(key=key).key)
        if logged is None:
            logged = self._call(step, key, function)
        self._rng.skip_to(logged.rng_position or 0)  # past what the function drew
        if logged.kind:
            raise _rebuilt(logged.kind, logged.error or "")
        return logged.result

    def _call(self, step: int, key: str, function: Callable[[], object]) -> ValueRecorded:
        def log(**outcome: Any) -> ValueRecorded:
            event = ValueRecorded(step=step, key=key, rng_position=self._rng.position, **outcome)
            if not self._log.journal.closed:  # even if the run is stopping: it is paid for
                with self._log.harness_at_work(even_if_stopped=True):
                    self._log.journal.append(event)
            return event

        self._log.raise_if_stopped()
        self._thread.active = True
        try:
            result = _as_logged(key, function())
        except Exception as error:
            log(kind=f"{type(error).__module__}:{type(error).__qualname__}", error=str(error))
            raise
        finally:
            self._thread.active = False
        for secret in secrets_in(json.dumps(result), known_secrets()):
            warn(f"lab.recorded({key!r}) holds a secret. A resume will get {secret} in its place.")
        logged = log(result=result)
        self._log.raise_if_stopped()
        return logged


def _as_logged(key: str, value: object) -> Any:
    """Return a value as a replay would: with lists for tuples, and with sorted keys."""
    try:
        plain = json.loads(json.dumps(value, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise TypeError(f"The result of lab.recorded({key!r}) must be JSON: {error}") from None
    return json.loads(json.dumps(plain, sort_keys=True))


def _rebuilt(kind: str, message: str) -> Exception:
    """Make an exception of the logged class and text, for the agent to handle as before."""
    module, _, name = kind.partition(":")
    found: Any = sys.modules.get(module)
    for part in name.split("."):
        found = getattr(found, part, None)
    if not (isinstance(found, type) and issubclass(found, Exception)):
        return RuntimeError(message)
    same_text: Any = type(found.__name__, (found,), {"__str__": lambda _: message})
    error: Exception = same_text.__new__(same_text, message)
    return error
