"""Finding an agent by name, by entry point or as `file.py:function`."""

import importlib
import importlib.util
import inspect
import json
import os
import pkgutil
import sys
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from fmlbench.agents.sources import BUILT_IN, built_in_files, files_beside
from fmlbench.digests import digest, file_digest
from fmlbench.errors import InputError, suggest, unknown_name
from fmlbench.lab.core import Lab
from fmlbench.lab.options import RunOptions
from fmlbench.llm.settings import MODEL_PREFIX
from fmlbench.places import PACKAGE

Search = Callable[[Lab], object]
DEFAULT_FUNCTION = "search"


@dataclass(frozen=True)
class Agent:
    name: str
    source: str  # what `find_agent` takes to find it again, from any folder
    search: Search
    summary: str
    defaults: Mapping[str, Any] | None  # its module's DEFAULTS; None accepts any parameter
    code_hash: str | None
    files: Mapping[Path, str]  # what the hash covers, with each file's digest
    isolation: str  # its module's ISOLATION
    uses_model: bool  # its module's USES_MODEL
    # Its module's `check(options)`, which raises InputError before any set-up.
    check: Callable[[RunOptions], object]

    def resolve_params(self, given: Mapping[str, Any]) -> dict[str, Any]:
        if self.defaults is None:
            return dict(given)
        params = dict(self.defaults)
        for key, value in given.items():
            if key.startswith(MODEL_PREFIX) and self.isolation == "in_process":
                params[key] = value
                continue
            if key not in params:
                raise InputError(f"{self.name} has no parameter {key!r}. {suggest(key, params)}")
            params[key] = _like(self.defaults[key], value, key)
        return params


def _like(default: Any, value: Any, key: str) -> Any:
    if isinstance(default, float) and type(value) is int:
        return float(value)
    if isinstance(default, str) and isinstance(value, int | float):
        return json.dumps(value)
    if default is not None and type(value) is not type(default):
        raise InputError(f"{key} takes a value like its default, {default!r}, not {value!r}.")
    return value


def registered_agents() -> dict[str, Callable[[], Search]]:
    """A loader for each built-in agent and each `fmlbench.agents` entry point."""
    found = {point.name: point.load for point in entry_points(group="fmlbench.agents")}
    for package in BUILT_IN:
        for listed in pkgutil.iter_modules(importlib.import_module(package).__path__):
            module = importlib.import_module(f"{package}.{listed.name}")
            if search := getattr(module, DEFAULT_FUNCTION, None):
                found[listed.name.replace("_", "-")] = lambda search=search: search  # type: ignore[misc]
    return dict(sorted(found.items()))


def find_agent(wanted: str) -> Agent:
    file, _, function = wanted.rpartition(":")
    if wanted.endswith(".py"):
        file, function = wanted, DEFAULT_FUNCTION
    if not file.endswith(".py"):
        registered = registered_agents()
        if wanted not in registered:
            raise unknown_name(
                "agent", wanted, registered, "Your own is given as file.py:function."
            )
        return _describe(wanted, wanted, registered[wanted]())
    path = Path(os.path.expanduser(file)).resolve()
    name = path.stem if function == DEFAULT_FUNCTION else f"{path.stem}:{function}"
    return _describe(name, f"{path}:{function}", _load_function(path, function), path)


def _describe(name: str, source: str, search: Search, path: Path | None = None) -> Agent:
    module = inspect.getmodule(search)
    file = path or getattr(module, "__file__", None)
    summary = (search.__doc__ or getattr(module, "__doc__", None) or "").strip().partition("\n")[0]
    defaults = getattr(module, "DEFAULTS", None)
    if not isinstance(defaults, Mapping | None):
        raise InputError(
            f"DEFAULTS in {file} must be a dict of parameters. Rename it if it is not."
        )
    code = [Path(file), *(files_beside(path) if path else ())] if file else []
    code += built_in_files(code)
    files = {each: file_digest(each) for each in code}
    code_hash = digest([source.rpartition(":")[2], *map(files.get, code)])[:16] if code else None
    # A user's file runs in our process, whatever it says of itself.
    isolation = "in_process" if path else getattr(module, "ISOLATION", "in_process")
    uses_model, check = bool(getattr(module, "USES_MODEL", True)), _check_of(module)
    return Agent(
        name, source, search, summary, defaults, code_hash, files, isolation, uses_model, check
    )


def _check_of(module: object) -> Callable[[RunOptions], object]:
    """A `check` that takes anything but `options` is the module's own business."""
    check: Callable[[RunOptions], object] | None = getattr(module, "check", None)
    if inspect.isfunction(check) and list(inspect.signature(check).parameters) == ["options"]:
        return check
    return lambda options: None


def _load_function(path: Path, name: str) -> Search:
    spec = importlib.util.spec_from_file_location(f"fmlbench_agent_{path.stem}", path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise InputError(f"There is no agent file {path}.")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # for the modules beside it
    try:
        spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        raise InputError(f"Could not load {path.name}: {describe_exception(error)}") from None
    search: Search | None = getattr(module, name, None)
    if not callable(search):
        functions = [key for key, value in vars(module).items() if inspect.isfunction(value)]
        raise InputError(f"{path.name} has no function {name!r}. {suggest(name, functions)}")
    if inspect.iscoroutinefunction(search) or inspect.isgeneratorfunction(search):
        raise InputError(f"{name} in {path.name} must be a plain function, without async or yield.")
    return search


def describe_exception(error: BaseException) -> str:
    """The exception, and the last line outside fmlbench and its libraries that led to it."""
    frames = traceback.extract_tb(error.__traceback__)
    not_the_users = (str(PACKAGE), sys.base_prefix + "/lib", sys.prefix + "/lib", "<")
    own = [frame for frame in frames if not frame.filename.startswith(not_the_users)]
    place = f" ({own[-1].filename}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {error}{place}"
