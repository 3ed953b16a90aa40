"""The values that an agent sees."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, NoReturn, TypeVar

from fmlbench.events import Goal, StepStatus

Edits = Mapping[str, str | None]
Value = TypeVar("Value")


class FrozenDict(dict[str, Value]):
    """A real dict, so that it prints, pickles and becomes JSON as one."""

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise TypeError("A step cannot be changed. Edit a copy, such as dict(step.files).")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[type, tuple[dict[str, Value]]]:
        return FrozenDict, (dict(self),)


@dataclass(frozen=True)
class TaskBrief:
    """All that an agent may know of its task."""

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


@dataclass(frozen=True, eq=False)
class Step:
    number: int
    parent: "Step | None" = field(repr=False)
    idea: str
    files: Mapping[str, str] = field(repr=False)
    status: StepStatus
    score: float | None
    metrics: Mapping[str, float]
    output: str = field(repr=False)
    reason: str | None = None

    @property
    def valid(self) -> bool:
        return self.status == "ok"


class Candidate(NamedTuple):
    """The arguments of `Lab.step`, for `Lab.step_all`; with `rejection`, of `Lab.reject`."""

    files: Edits
    parent: Step | int | None = None
    idea: str = ""
    rejection: str | None = None
