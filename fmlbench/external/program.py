"""What an adapter says about its program."""

import os
import re
import shlex
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from fmlbench.errors import InputError
from fmlbench.events import AgentActed, ModelCalled
from fmlbench.execution.sandbox_choice import working_sandbox
from fmlbench.external.installation import installation
from fmlbench.external.working_copy import steps_that_ran
from fmlbench.gateway.hosts import Host, read_host
from fmlbench.gateway.upstream import Upstream, find_upstream
from fmlbench.keys import first_key
from fmlbench.lab.lab import Lab
from fmlbench.lab.options import RunOptions
from fmlbench.lab.types import Step
from fmlbench.llm.endpoint import without_option

ProgramEvent = AgentActed | ModelCalled

SHARED_DEFAULTS = {
    "continue": False,  # prompt it on when it stops with steps left
    "env": "",  # further variables to pass on, by name, with commas between
    "read": "",  # further files and folders that it may read, with commas between
    "patience": 3600.0,  # the seconds that it may go without taking a step
}
# The released agents have these as ADDED_DEFAULTS, so that their runs keep their entries.
GATEWAY_DEFAULTS = {
    "gateway": False,  # it has no network and no real key, and the harness counts its tokens
    "hosts": "",  # what it may reach behind the gateway, as NAME or NAME:PORT, with commas between
}


class Program:
    """The base class of an outside agent's adapter.

    Making one checks all that can be checked before set-up, and raises InputError.
    """

    name: str
    prompt_template = "prompt.md"
    own_hosts: tuple[str, ...] = ()  # of a program whose model is called there, and not by us

    def __init__(self, options: RunOptions) -> None:
        self.options = options
        self.params: dict[str, Any] = GATEWAY_DEFAULTS | options.model_dump()["params"]
        self.failure: str | None = None  # what it has said about why it could not go on
        self.variables = {name: _variable(name) for name in listed(self.params["env"])}
        self.readable = [_existing(path) for path in listed(self.params["read"])]
        if self.params["patience"] <= 0:
            raise InputError("patience is a number of seconds above 0.")
        if options.model == "mutator":
            raise InputError(f"{self.name} brings its own proposer, so it cannot use mutator.")
        if options.sandbox == "auto" and not working_sandbox():
            raise InputError(
                f"No sandbox works here, so {self.name} would run commands with all your rights. "
                "See `fmlbench doctor`, or accept that with --sandbox none."
            )
        self.behind_gateway: bool = self.params["gateway"]
        if self.params["hosts"] and not self.behind_gateway:
            raise InputError("hosts applies behind the gateway. Add --set gateway=true.")
        self.hosts = {_host(name) for name in (*self.own_hosts, *listed(self.params["hosts"]))}
        self.upstream: Upstream | None = None  # what the gateway passes its calls on to
        if self.behind_gateway and options.model and not self.own_hosts:
            self.upstream = find_upstream(options.model, options.base_url)

    @property
    def is_metered(self) -> bool:
        """Whether the gateway sees all its calls, so that its own reports of them are not used."""
        return self.behind_gateway and (self.upstream is not None or not self.hosts)

    def first_code(self, lab: Lab) -> Step:
        """Return the step whose code the program starts on."""
        return steps_that_ran(lab)[-1]

    def setup(self, home: Path, lab: Lab) -> None:
        """Fill the program's empty home, once, before it first starts."""

    def line(self, lab: Lab, again: bool) -> str:
        """Return one simple shell command that starts it, or with `again` prompts it on.

        The prompt is its standard input, and the file $FMLBENCH_PROMPT.
        """
        raise NotImplementedError

    def parse_event(self, record: dict[str, Any]) -> Iterable[ProgramEvent] | None:
        """Translate a JSON line of its output. With None, or an error, it is logged as text."""
        return None

    def poll_logs(self, home: Path) -> Iterator[ProgramEvent]:
        """Yield what it has newly written to its home and not printed."""
        yield from ()

    def find(self, program: str, hint: str) -> str:
        """Return a program's path, and make it and what it needs readable in the sandbox."""
        if not (found := shutil.which(os.path.expanduser(program))):
            if "/" in program and os.path.isfile(program):
                raise InputError(f"{program} is not executable. Make it so with chmod +x.")
            raise InputError(f"There is no program {program!r} here. {hint}")
        path = Path(found).absolute()
        if "node_modules" in path.resolve().parts:  # it finds its packages by where it lies
            path = path.resolve()
        self.readable += installation(path)
        return str(path)

    def key(self, *names: str) -> tuple[str, str]:
        """Return the first of these variables that is set, with its value. One must be."""
        if found := first_key(names):
            return found
        raise InputError(
            f"{self.name} needs a key. Set {' or '.join(names)} in the environment; it gets a home "
            "of its own, so a login in yours does not count."
        )

    def model_flag(self, *providers: str) -> list[str]:
        """Return the `--model` flag for a program that takes these providers' models."""
        if not (model := self.options.model):
            if self.behind_gateway and not self.own_hosts:
                raise InputError(
                    f"The gateway passes calls to one model. Name it: --model {providers[0]}/NAME."
                )
            return []
        prefix, slash, name = model.partition("/")
        if slash and prefix not in providers and not self.options.base_url:
            raise InputError(
                f"{self.name} takes models of {' or '.join(providers)}, not {model}. Write "
                f"--model {providers[0]}/NAME."
            )
        if self.upstream:
            return ["--model", self.upstream.name]
        return ["--model", name if slash and prefix in providers else model]

    def logged_name(self, provider: str, name: str) -> str:
        """Name a model for the log. The run's own is named as given, so that --price applies."""
        given, name = self.options.model, _undated(name)
        is_the_runs = given and _undated(given.removeprefix(f"{provider}/")) == name
        return given if given and is_the_runs else f"{provider}/{name}"

    def words(self, parameter: str) -> list[str]:
        """Split a parameter as a shell would."""
        try:
            return shlex.split(self.params[parameter])
        except ValueError as error:
            raise InputError(f"{parameter} is not a shell command line: {error}.") from None


def listed(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _undated(model: str) -> str:
    """Drop the date that a reply may add to a model's name, and an option such as `[1m]`."""
    return re.sub(r"-\d{8}$", "", without_option(model))


def _host(given: str) -> Host:
    if not (host := read_host(given)):
        raise InputError(
            f"hosts takes names such as api.example.org or example.org:8443, not {given!r}."
        )
    return host


def _variable(name: str) -> str:
    if not re.fullmatch(r"\w+", name):
        raise InputError("env takes the names of variables, as in env=MY_KEY,HTTPS_PROXY.")
    if name not in os.environ:
        raise InputError(f"env names {name}, which is not set in the environment.")
    return os.environ[name]


def _existing(given: str) -> Path:
    path = Path(os.path.expanduser(given))
    if not path.is_absolute():  # a resume may start in another folder
        raise InputError(f"read takes absolute paths. Write {path.absolute()} for {given}.")
    if not path.exists():
        raise InputError(f"read names {path}, which does not exist.")
    return path
