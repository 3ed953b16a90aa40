"""The values that an agent is handed, and those that it hands back."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn, Self, TypeVar

from fmlbench.diffs import Edits
from fmlbench.errors import RunStopped
from fmlbench.events import Goal, Split, StepStatus

Question = str | Sequence[Mapping[str, Any]]
Value = TypeVar("Value")


class StageBrief(NamedTuple):
    """One stage of a task, as `TaskBrief.stages` lists it."""

    name: str
    command: str
    timeout: float
    quiet: bool  # its output is withheld
    split: Split
    data: tuple[str, ...]  # the entries of $FMLBENCH_DATA that it may read
    baseline_seconds: float | None
    cpu_seconds: float | None = None  # its budget of CPU time, if it has one


@dataclass(frozen=True)
class TaskBrief:
    """All that an agent may know of its task. It is `lab.task`.

    Attributes:
        name: The task's name.
        description: What to improve, and the rules.
        editable: The paths and globs that may be edited.
        protected: The exceptions to `editable`.
        suggested: The files to read first.
        commands: The command of each stage.
        metric: The name of the score.
        goal: "max" or "min".
        best: The best end of the metric's range, if the task gives one.
        worst: The worst end of that range.
        profile: The size at which the task runs, such as "small".
        context: Further files to read, most of them protected. `Lab.read` gives their text.
        settings: The profile's settings, which the stages get as $FMLBENCH_SETTINGS.
        stages: For each stage its `name`, `command`, `timeout`, `cpu_seconds`, `quiet`, `split`
            and `data`, and the `baseline_seconds` that it took.
        data: Lines that describe the data which the stages read, such as the shapes of arrays.
        threads: The CPU threads that a candidate gets, or where there is no limit, the cores.
        gpus: The names of the GPUs on which the run began.
    """

    name: str
    description: str
    editable: tuple[str, ...]
    protected: tuple[str, ...]
    suggested: tuple[str, ...]
    commands: tuple[str, ...]
    metric: str
    goal: Goal
    best: float | None
    worst: float | None
    profile: str
    context: tuple[str, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict, hash=False)
    stages: tuple[StageBrief, ...] = ()
    data: tuple[str, ...] = ()
    threads: int | None = None
    gpus: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Step:
    """One candidate and what came of it. It cannot be changed.

    Attributes:
        number: Its place in the run. The baseline is step 0.
        parent: The step whose code it changed; None for the baseline.
        idea: The agent's description of the change.
        files: The text of every editable file, by path.
        status: "ok", "crashed", "timeout", "no_result", "violation" or "rejected".
        score: The validation score, or under `--feedback test` the test score; None if it has none.
        metrics: Every number that was reported for validation.
        output: The first 4,000 and the last 16,000 characters that the agent may see.
        reason: Why the step is not valid.
        seconds: How long its stages and its scoring took. It is logged, so a resume gives the same.
    """

    number: int
    parent: "Step | None" = field(repr=False)
    idea: str
    files: Mapping[str, str] = field(repr=False)
    status: StepStatus
    score: float | None
    metrics: Mapping[str, float]
    output: str = field(repr=False)
    reason: str | None = None
    seconds: float | None = None

    @property
    def valid(self) -> bool:
        """Whether the status is "ok"."""
        return self.status == "ok"


class Candidate(NamedTuple):
    """A step that is yet to be taken, for `Lab.step_all`.

    Attributes:
        files: As for `Lab.step`.
        parent: As for `Lab.step`.
        idea: As for `Lab.step`.
        rejection: If set, nothing runs, and the step is rejected for this reason.

    Example:
        ```python
        lab.step_all(Candidate({"model.py": f"K = {k}"}, idea=f"{k} neighbours") for k in (5, 9))
        ```
    """

    files: Edits
    parent: Step | int | None = None
    idea: str = ""
    rejection: str | None = None


class Reply(str):
    """The text of a model's reply, as `Lab.ask` returns it.

    Attributes:
        problem: Why the text should not be used, as when it was cut off; otherwise None.
        tool_calls: The tools that the model wants run, each as `{"id": ..., "type": "function",
            "function": {"name": ..., "arguments": JSON_TEXT}}`. A reply with a `problem` has none.
        message: The reply as a message, to append to the conversation.
    """

    problem: str | None
    tool_calls: list[dict[str, Any]]
    message: dict[str, Any]

    def __new__(
        cls, text: str = "", problem: str | None = None, message: dict[str, Any] | None = None
    ) -> Self:
        reply = super().__new__(cls, text)
        reply.problem = problem
        reply.message = message or {"role": "assistant", "content": str(text)}
        reply.tool_calls = list(reply.message.get("tool_calls") or [])
        return reply


class ModelFailed(RunStopped):
    """The model cannot be reached, or refuses the key or the request."""


class PromptTooLong(ModelFailed):
    """The prompt does not fit the model. An agent that can shorten it may catch this and go on.

    It is not an `Exception`, so it must be caught by its name.
    """


class FrozenDict(dict[str, Value]):
    """A dict that cannot be changed. Being a real one, it prints, pickles and becomes JSON."""

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise TypeError("A step cannot be changed. Edit a copy, such as dict(step.files).")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[type, tuple[dict[str, Value]]]:
        return FrozenDict, (dict(self),)


class CountingRandom(random.Random):
    """A random generator whose place in its stream is a number that the log can hold.

    It gives the same numbers as `random.Random`, but for `gauss`.
    """

    position = 0  # in 32-bit words

    def random(self) -> float:
        self.position += 2
        return super().random()

    def getrandbits(self, k: int, /) -> int:
        self.position += -(-k // 32)
        return super().getrandbits(k)

    def gauss(self, mu: float = 0.0, sigma: float = 1.0) -> float:
        drawn = super().gauss(mu, sigma)
        self.gauss_next = None  # a spare value, which the position could not account for
        return drawn

    def skip_to(self, position: int) -> None:
        while self.position < position:
            self.getrandbits(32 * min(position - self.position, 2**16))
