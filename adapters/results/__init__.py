"""Reads the files in which a repository reports its own metric.

An adapter is one module here that has a function `read`; see `Adapter`. The module's name is what
`result.adapter` takes. If not every key makes sense to it, it also has `check_key(key)`, which
raises ValueError when the task file is loaded. If its scripts fail when a constraint is broken, it
has `reports_violation(stderr)`, which tells that from a crash.
"""

import importlib
import pkgutil
from collections.abc import Mapping
from functools import cache
from types import ModuleType
from typing import Protocol


class Adapter(Protocol):
    """The function `read` of an adapter."""

    def __call__(self, text: str, key: str, /) -> float | Mapping[str, object]:
        """Return the number that `key` names, or a dict like one split of a scorer's line.

        Raises `NoResult` if there is no such number.
        """


class NoResult(Exception):
    """The text holds no usable number.

    The agent is told the message, so it never quotes the file, which may hold a test score.
    """


def adapters() -> dict[str, Adapter]:
    """Return the built-in adapters by name."""
    return {name: module.read for name, module in _modules().items()}


def check_key(adapter: str, key: str) -> None:
    """Raise ValueError if a built-in adapter could never use this key."""
    if check := getattr(_modules().get(adapter), "check_key", None):
        check(key)


def reports_violation(adapter: str, stderr: str) -> bool:
    """Tell whether a built-in adapter reads a failed stage's output as a broken constraint."""
    reports = getattr(_modules().get(adapter), "reports_violation", None)
    return bool(reports and reports(stderr))


@cache
def _modules() -> dict[str, ModuleType]:
    names = (found.name for found in pkgutil.iter_modules(__path__))
    modules = {name: importlib.import_module(f"{__name__}.{name}") for name in names}
    return {name: module for name, module in modules.items() if hasattr(module, "read")}
