"""The sandboxes, and the protocol that each follows.

To add one, write a module here with the four functions of `Sandbox`, and add its name to
`SandboxName`. The options, `doctor` and the tests in tests/sandbox/ then take it up.

The supervisor imports this package, so it and its modules import as little as they can.
"""

import importlib
from typing import Literal, NamedTuple, Protocol, cast, get_args

from fmlbench.execution.access import Access

SandboxName = Literal["bubblewrap", "landlock"]  # in the order in which `auto` tries them
SandboxChoice = Literal["auto", SandboxName, "none"]
SANDBOXES: tuple[str, ...] = get_args(SandboxName)


class Restrictions(NamedTuple):
    """What confines a process besides its namespaces."""

    landlock_ruleset: int | None = None  # a descriptor, which the caller closes
    seccomp_program: bytes = b""


class Sandbox(Protocol):
    """A way to confine one command. A module follows it by having these four functions."""

    def prepare(self) -> None:
        """Raise if the sandbox cannot work.

        The supervisor calls it before it forks each command, so cache whatever is slow.
        """

    def enter(self, access: Access, argv: list[str]) -> list[str]:
        """Confine the forked child to `access`, and return the command that it is to execute.

        A sandbox may act on the child itself, or wrap `argv` in a program that does. The first word
        must be an absolute path. The command must keep the working folder, the environment and
        descriptor 9, on which it reports that it has started. Use `access.all_readable()` and
        `all_hidden()`, which add the system's folders and the user's home. For
        `access.loopback` it makes a network namespace, and raises where it cannot.
        """

    def restrictions(self, access: Access, root: str) -> Restrictions:
        """Say how to confine a warm start, or raise `OSError` to have stages start cold.

        A warm start joins the namespaces of a command that `enter` has confined to `access`, and
        drops its capabilities. The result must do all else that `enter` does. `root` is the path
        of that command's root folder.
        """

    def gaps(self) -> list[str]:
        """List what it does not stop on this machine, for `fmlbench doctor`."""


def load_sandbox(name: str) -> Sandbox:
    return cast(Sandbox, importlib.import_module(f"{__name__}.{name}"))
