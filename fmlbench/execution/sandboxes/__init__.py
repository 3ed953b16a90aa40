"""The sandboxes, and the protocol that each follows.

To add one, write a module here with the three functions of `Sandbox`, and add its name to
`SandboxName`. The options, `doctor` and the tests in tests/sandbox/ then take it up.

The supervisor imports this package, so it and its modules import as little as they can.
"""

import importlib
from typing import Literal, Protocol, cast, get_args

from fmlbench.execution.access import Access

SandboxName = Literal["bubblewrap", "landlock"]  # in the order in which `auto` tries them
SandboxChoice = Literal["auto", SandboxName, "none"]
BACK_ENDS: tuple[str, ...] = get_args(SandboxName)


class Sandbox(Protocol):
    """A way to confine one command."""

    def prepare(self) -> None:
        """Do what is slow before the supervisor forks, and raise if the sandbox cannot work."""

    def enter(self, access: Access, argv: list[str]) -> list[str]:
        """Confine the forked child to `access`, and return the command that it is to execute.

        A sandbox may act on the child itself, or wrap `argv` in a program that does.
        """

    def gaps(self) -> list[str]:
        """List what it does not stop on this machine, for `fmlbench doctor`."""


def load_sandbox(name: str) -> Sandbox:
    return cast(Sandbox, importlib.import_module(f"{__name__}.{name}"))
