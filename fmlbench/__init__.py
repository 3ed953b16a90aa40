"""An event-sourced benchmark harness for ML research agents."""

import importlib

__version__ = "0.2.0"
__all__ = [
    "BenchmarkExecutor",
    "BudgetSpent",
    "Candidate",
    "FmlbenchError",
    "InputError",
    "Lab",
    "PromptTooLong",
    "Step",
    "connect",
    "open_lab",
    "query",
    "run",
    "sweep",
]

# Imported on first use, so that `fmlbench --help` pays for none of them.
_MODULES = {
    "BenchmarkExecutor": "external.executor",
    "BudgetSpent": "errors",
    "Candidate": "lab.types",
    "FmlbenchError": "errors",
    "InputError": "errors",
    "Lab": "lab.lab",
    "PromptTooLong": "lab.types",
    "Step": "lab.types",
    "connect": "analysis.sql.connection",
    "open_lab": "lab.session",
    "query": "api",
    "run": "api",
    "sweep": "api",
}

TYPE_CHECKING = False
if TYPE_CHECKING:
    from fmlbench.analysis.sql.connection import connect
    from fmlbench.api import query, run, sweep
    from fmlbench.errors import BudgetSpent, FmlbenchError, InputError
    from fmlbench.external.executor import BenchmarkExecutor
    from fmlbench.lab.lab import Lab
    from fmlbench.lab.session import open_lab
    from fmlbench.lab.types import Candidate, PromptTooLong, Step


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'fmlbench' has no attribute {name!r}")
    if name in ("BenchmarkExecutor", "Lab", "open_lab"):
        importlib.import_module("fmlbench.platforms").require_linux(f"fmlbench.{name}")
    return getattr(importlib.import_module(f"fmlbench.{_MODULES[name]}"), name)
