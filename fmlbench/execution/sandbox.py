"""Choosing a sandbox.

A back end is a module here with `prepare()`, `gaps()`, and `enter(access, argv)`, which the warden
calls in the forked child and which returns the command to execute.
"""

import importlib
import tempfile
from contextlib import closing
from functools import cache
from pathlib import Path

from fmlbench.errors import FmlbenchError
from fmlbench.execution.access import Access
from fmlbench.execution.process import Command, CommandAborted, Supervisor
from fmlbench.terminal import one_line, warn

BACK_ENDS = ("bubblewrap", "landlock")
_ALWAYS_OPEN = [
    "choosing another GPU than CUDA_VISIBLE_DEVICES names",
    "attacks on the kernel or a driver, and exhausting the process table",
]


def choose_sandbox(wanted: str) -> str:
    if wanted in BACK_ENDS and (why := why_unavailable(wanted)):
        raise FmlbenchError(
            f"The {wanted} sandbox does not work here: {why}. Use --sandbox auto, or see "
            "`fmlbench doctor`."
        )
    if wanted != "auto":
        return wanted
    if working := working_back_end():
        return working
    warn(
        "no sandbox works here, so candidate code runs with all your rights, and the runs are "
        "marked so. `fmlbench doctor` says why."
    )
    return "none"


def working_back_end() -> str | None:
    return next((name for name in BACK_ENDS if not why_unavailable(name)), None)


@cache
def why_unavailable(back_end: str) -> str | None:
    """Only a trial can tell: containers and security modules forbid parts of either."""
    with tempfile.TemporaryDirectory() as folder, closing(Supervisor()) as processes:
        tree = Path(folder).resolve()
        access = Access((), (str(tree),))
        try:
            done = processes.run(Command(": > file", tree, {}, 60, back_end, access))
        except CommandAborted as failure:
            return one_line(str(failure).partition("`: ")[2] or str(failure), 200).rstrip(".")
    return None if done.succeeded else one_line(done.stderr, 200) or "a trial command failed"


def not_stopped(back_end: str) -> list[str]:
    return [
        *importlib.import_module(f"fmlbench.execution.sandboxes.{back_end}").gaps(),
        *_ALWAYS_OPEN,
    ]
