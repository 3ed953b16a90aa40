"""Other programs' results as events.

A format is one module here, with a function `read(source)` that yields each run or why it is
skipped. It raises `InputError` where nothing can be read.
"""

import importlib
import json
import math
import pkgutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from fmlbench.errors import InputError
from fmlbench.store.foreign import ForeignRun
from fmlbench.text import read_text

MAX_FILE_BYTES = 256 * 2**20


@dataclass(frozen=True)
class Source:
    path: Path
    name: str | None = None
    checkout: Path | None = None

    def below(self, place: Path) -> str:
        """How messages and `runs.origin` name a place."""
        return self.path.resolve().name if place == self.path else str(place.relative_to(self.path))


@dataclass(frozen=True)
class Skipped:
    place: str
    cause: Exception | str

    def __str__(self) -> str:
        if isinstance(self.cause, ValidationError):
            first = self.cause.errors()[0]
            return f"{self.place}: {'.'.join(map(str, first['loc'])) or 'the file'}: {first['msg']}"
        return f"{self.place}: {self.cause}"


Reader = Callable[[Source], Iterable[ForeignRun | Skipped]]
# What one run's files can raise, however they are broken.
BAD_RUN = (InputError, OSError, OverflowError, RecursionError, ValueError)


def formats() -> list[str]:
    modules = pkgutil.iter_modules(__path__)
    return [module.name.replace("_", "-") for module in modules if not module.ispkg]


def reader(format: str) -> Reader:
    read: Reader = importlib.import_module(f"{__name__}.{format.replace('-', '_')}").read
    return read


def read_file(path: Path) -> str:
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a file. Check the path.")
    if path.exists() and path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than {MAX_FILE_BYTES // 2**20} MiB, the limit.")
    return read_text(path)


def read_json(path: Path) -> Any:
    """A bare NaN, which Python writes, is read as one."""
    text = read_file(path)
    if text.startswith("version https://git-lfs"):
        raise InputError(f"{path.name} is a Git LFS pointer. Fetch it with `git lfs pull`.")
    try:
        return json.loads(text)
    except ValueError as error:
        raise InputError(f"{path.name} is not JSON ({error}).") from None


def finite(value: object) -> float | None:
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return float(value) if is_number and math.isfinite(value) else None  # type: ignore[arg-type]
