"""Finding an agent: a built-in name, an entry point, `file.py:function` or `module:function`."""

import importlib
import inspect
import json
import os
import pkgutil
import re
import sys
import threading
import traceback
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache, partial
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

from fmlbench.agents.loading import format_1
from fmlbench.agents.loading.identity import built_in_identity, own_identity
from fmlbench.agents.loading.modules import OwnModules, find_module_file, is_installed
from fmlbench.agents.loading.outputs import noting_outputs
from fmlbench.errors import InputError, suggest, unknown_name
from fmlbench.events import Network
from fmlbench.external.host import host
from fmlbench.external.program import Program
from fmlbench.lab.lab import Lab
from fmlbench.lab.options import AgentIdentity, RunOptions
from fmlbench.lab.session import OpenRun
from fmlbench.llm.settings import MODEL_PREFIX
from fmlbench.places import PACKAGE

Search = Callable[[Lab], object]
DEFAULT_FUNCTION = "search"
BUILT_IN_PACKAGES = ("fmlbench.agents", "fmlbench.adapters.agents")

# The folder is in the `source` of an agent that is not installed, so that it is found again.
_MODULE_AND_FUNCTION = re.compile(r"(?:(?P<folder>/.*):)?(?P<module>\w+(?:\.\w+)*):\w+")
_ONE_AGENT_AT_A_TIME = threading.RLock()  # since `sys.modules` is shared between threads


@dataclass(frozen=True)
class Agent:
    """A search function or an outside program, and what its module declares about it."""

    name: str
    source: str  # what `find_agent` takes to find it again, from any folder
    module: ModuleType | None
    identity: AgentIdentity
    search: Search | None = None
    program: type[Program] | None = None
    own: OwnModules | None = None  # of a user's agent

    def run(self, run: OpenRun) -> None:
        """Let the agent search, until it stops or its budget ends."""
        if self.program:
            host(run, self.program)
        elif self.search and (own := self.own):
            with own.in_use(), noting_outputs(own.file, own.root, run.context.config.store):
                self.search(run.lab)
        elif self.search:
            self.search(run.lab)

    @property
    def isolation(self) -> str:
        """Whether it runs in the harness's process, as a function does, or in a sandbox."""
        return "sandboxed" if self.program else "in_process"

    @property
    def summary(self) -> str:
        texts = (each.__doc__ for each in (self.search, self.module) if each and each.__doc__)
        return next(texts, "").strip().partition("\n")[0]

    @property
    def defaults(self) -> Mapping[str, Any] | None:
        """The parameters that `--set` may change. None accepts any."""
        declared = getattr(self.module, "DEFAULTS", None)
        return {**(declared or {}), **self._added_defaults} if self._added_defaults else declared

    @property
    def _added_defaults(self) -> Mapping[str, Any]:
        """The parameters that an outside agent gained after its release.

        A run has one only where it is changed, so that other runs keep their entry in the tables.
        """
        return getattr(self.module, "ADDED_DEFAULTS", {}) if self.program else {}

    def network(self, params: Mapping[str, Any]) -> Network | None:
        """Say what it is meant to reach with these resolved parameters. None for a function."""
        if not self.program:
            return None
        return "gateway" if params.get("gateway") else "open"

    def calls_through_harness(self, params: Mapping[str, Any]) -> bool:
        """Tell whether the harness makes its model calls, by `lab.ask` or at the gateway."""
        if not self.program:
            return True
        return self.network(params) == "gateway" and not self.program.own_hosts

    @property
    def uses_model(self) -> bool:
        return bool(getattr(self.module, "USES_MODEL", True))

    def check(self, options: RunOptions) -> None:
        """Raise InputError, before any set-up, if the agent cannot run with these options.

        A module says so in `check(options)`. A `check` that takes anything else is its own affair.
        """
        if self.program:
            self.program(options)
        check = getattr(self.module, "check", None)
        if inspect.isfunction(check) and list(inspect.signature(check).parameters) == ["options"]:
            with _ONE_AGENT_AT_A_TIME, self.own.in_use() if self.own else nullcontext():
                check(options)

    def resolve_params(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Lay the given parameters over the defaults, and refuse unknown names and wrong types."""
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
        added = self._added_defaults
        return {key: v for key, v in params.items() if key not in added or v != added[key]}


def _like(default: Any, value: Any, key: str) -> Any:
    if isinstance(default, float) and type(value) is int:
        return float(value)
    if isinstance(default, str) and isinstance(value, int | float):
        return json.dumps(value)
    if default is not None and type(value) is not type(default):
        raise InputError(f"{key} takes a value like its default, {default!r}, not {value!r}.")
    return value


def registered_agents() -> list[str]:
    """List the names of the built-in agents and of the `fmlbench.agents` entry points."""
    return sorted({*_built_in_modules(), *_entry_points()})


def find_agent(wanted: str) -> Agent:
    """Load the agent that `fmlbench run` calls AGENT. A user's code is loaded afresh each time."""
    file, _, function = wanted.rpartition(":")
    if wanted.endswith(".py"):
        file, function = wanted, DEFAULT_FUNCTION
    if file.endswith(".py"):
        return _from_file(Path(os.path.expanduser(file)).resolve(), function)
    if module := _built_in_modules().get(wanted):
        if not hasattr(module, "REVISION"):  # a user has added it, so it is known as theirs are
            return _from_module(module.__name__, DEFAULT_FUNCTION, registered_as=wanted)
        identity = built_in_identity(wanted, module.REVISION)
        if program := getattr(module, "PROGRAM", None):
            return Agent(wanted, wanted, module, identity, program=program)
        return Agent(wanted, wanted, module, identity, module.search)
    if point := _entry_points().get(wanted):
        return _from_module(point.module, point.attr, registered_as=wanted)
    if found := _MODULE_AND_FUNCTION.fullmatch(wanted):
        return _from_module(found["module"], function, found["folder"])
    hint = "Your own is given as file.py:function or package.module:function."
    raise unknown_name("agent", wanted, registered_agents(), hint)


@cache
def _built_in_modules() -> dict[str, ModuleType]:
    modules = (
        importlib.import_module(f"{package}.{listed.name}")
        for package in BUILT_IN_PACKAGES
        for listed in pkgutil.iter_modules(importlib.import_module(package).__path__)
        if not listed.ispkg
    )
    return {
        module.__name__.rpartition(".")[2].replace("_", "-"): module
        for module in modules
        if hasattr(module, DEFAULT_FUNCTION) or hasattr(module, "PROGRAM")
    }


def _entry_points() -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group="fmlbench.agents")}


def _name_for(module: str, function: str) -> str:
    return module if function == DEFAULT_FUNCTION else f"{module}:{function}"


def _from_file(file: Path, function: str) -> Agent:
    if not file.is_file():
        raise InputError(f"There is no agent file {file}.")
    modules = OwnModules(file)
    old_hash = format_1.own_hash(function, file, with_neighbours=True)
    name = _name_for(file.stem, function)
    return _load(
        name, f"{file}:{function}", modules, modules.run_file, function, lambda _: old_hash
    )


def _from_module(
    dotted: str, function: str, folder: str | None = None, registered_as: str | None = None
) -> Agent:
    """Load an agent by its module's name, from `folder` or from wherever `import` finds it."""
    if not (file := find_module_file(dotted, folder)):
        raise InputError(
            f"There is no module {dotted}. Install its package, put it on PYTHONPATH, or name its "
            "file as path/to/file.py:function."
        )
    root = file.parents[dotted.count(".") + (file.stem == "__init__")]
    name = registered_as or _name_for(dotted.rpartition(".")[2], function)
    source = f"{dotted}:{function}" if is_installed(file) else f"{root}:{dotted}:{function}"

    def old_hash(defined_in: Path) -> str:
        if registered_as:
            return format_1.own_hash(registered_as, defined_in, with_neighbours=False)
        return format_1.own_hash(function, file, with_neighbours=True)

    load = partial(importlib.import_module, dotted)
    return _load(name, registered_as or source, OwnModules(file, root), load, function, old_hash)


def _load(
    name: str,
    source: str,
    modules: OwnModules,
    load: Callable[[], ModuleType],
    function: str,
    format_1_hash: Callable[[Path], str],
) -> Agent:
    """Load a user's agent. `format_1_hash` is given the file in which its function is defined."""
    declared = (each for each in _built_in_modules().values() if hasattr(each, "REVISION"))
    revisions = {each.__name__: each.REVISION for each in declared}
    with _ONE_AGENT_AT_A_TIME, modules.in_use():
        search = _load_function(modules.file.name, load, function)
        module = inspect.getmodule(search)
        old_hash = format_1_hash(Path(getattr(module, "__file__", None) or modules.file))
        identity = own_identity(modules, function, revisions, old_hash)
    if not isinstance(getattr(module, "DEFAULTS", None), Mapping | None):
        raise InputError(
            f"DEFAULTS in {modules.file} must be a dict of parameters. Rename it if it is not."
        )
    return Agent(name, source, module, identity, search, own=modules)


def _load_function(file: str, load: Callable[[], ModuleType], name: str) -> Search:
    try:
        found: Any = load()
    except (Exception, SystemExit) as error:
        raise InputError(f"Could not load {file}: {describe_exception(error)}") from None
    functions = [key for key, value in vars(found).items() if inspect.isfunction(value)]
    for part in name.split("."):  # an entry point may name a method
        found = getattr(found, part, None)
    if not callable(found):
        raise InputError(f"{file} has no function {name!r}. {suggest(name, functions)}")
    if inspect.iscoroutinefunction(found) or inspect.isgeneratorfunction(found):
        raise InputError(f"{name} in {file} must be a plain function, without async or yield.")
    search: Search = found
    return search


def describe_exception(error: BaseException) -> str:
    """Name the exception, and the last line outside fmlbench and its libraries that led to it."""
    frames = traceback.extract_tb(error.__traceback__)
    not_the_users = (str(PACKAGE), sys.base_prefix + "/lib", sys.prefix + "/lib", "<")
    own = [frame for frame in frames if not frame.filename.startswith(not_the_users)]
    place = f" ({own[-1].filename}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {error}{place}"
