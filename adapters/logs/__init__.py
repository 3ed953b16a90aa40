"""Turns other programs' results into events.

A format is one module here, with a function `read(source)` that yields each run or why it is
skipped. It raises `InputError` where nothing can be read.
"""

import importlib
import pkgutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from fmlbench.adapters.files import json_problems
from fmlbench.errors import InputError
from fmlbench.events import Event
from fmlbench.store.foreign import ForeignRun

_Model = TypeVar("_Model", bound=BaseModel)


@dataclass(frozen=True)
class Source:
    """What `fmlbench import` was given: a file or folder, and its options."""

    path: Path
    name: str | None = None
    checkout: Path | None = None
    baselines: Path | None = None

    def below(self, place: Path) -> str:
        """Return the name that messages and `runs.origin` give a place below `path`."""
        return self.path.resolve().name if place == self.path else str(place.relative_to(self.path))


@dataclass(frozen=True)
class Skipped:
    """A run that cannot be imported, and why."""

    place: str
    cause: Exception | str

    def __str__(self) -> str:
        if isinstance(self.cause, ValidationError):  # an event refused one of the run's values
            return f"{self.place}: {json_problems(self.cause, Event)[0]}"
        return f"{self.place}: {self.cause}"


Reader = Callable[[Source], Iterable[ForeignRun | Skipped]]
# What one run's files can raise, however they are broken.
BAD_RUN = (InputError, OSError, OverflowError, RecursionError, ValueError)


def formats() -> list[str]:
    """List the names of the formats."""
    modules = pkgutil.iter_modules(__path__)
    return [module.name.replace("_", "-") for module in modules if not module.ispkg]


def reader(format: str) -> Reader:
    """Return a format's `read` function."""
    read: Reader = importlib.import_module(f"{__name__}.{format.replace('-', '_')}").read
    return read


def validated(value: object, model: type[_Model]) -> _Model:
    """Check a JSON value against `model`, and raise InputError with its first problem."""
    try:
        return model.model_validate(value)
    except ValidationError as error:
        raise InputError(json_problems(error, model)[0]) from None
