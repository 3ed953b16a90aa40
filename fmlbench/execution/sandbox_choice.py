"""Choosing among the sandboxes, by trying them on this machine."""

import os
import tempfile
from contextlib import closing
from functools import cache
from pathlib import Path

from fmlbench.errors import FmlbenchError
from fmlbench.execution.access import Access
from fmlbench.execution.apptainer import APPTAINER
from fmlbench.execution.process import Command, CommandAborted, ProcessResult, Supervisor
from fmlbench.execution.sandboxes import SANDBOXES, load_sandbox
from fmlbench.terminal import one_line, warn

_OWN_NETWORK = "/proc/self/ns/net"
_OPEN_IN_AN_IMAGE = ["filling its private /tmp and /dev/shm, which no limit counts"]
_ALWAYS_OPEN = [
    "choosing another GPU than CUDA_VISIBLE_DEVICES names",
    "attacks on the kernel or a driver, and exhausting the process table",
]


def choose_sandbox(wanted: str) -> str:
    """Resolve `--sandbox` to the name of one that works here, or to "none"."""
    if wanted in SANDBOXES and (why := why_unavailable(wanted)):
        raise FmlbenchError(
            f"The {wanted} sandbox does not work here: {why}. Use --sandbox auto, or see "
            "`fmlbench doctor`."
        )
    if wanted != "auto":
        return wanted
    if working := working_sandbox():
        return working
    warn(
        "no sandbox works here, so candidate code runs with all your rights, and the runs are "
        "marked so. `fmlbench doctor` says why."
    )
    return "none"


def working_sandbox() -> str | None:
    return next((name for name in SANDBOXES if not why_unavailable(name)), None)


@cache
def why_unavailable(sandbox_name: str) -> str | None:
    """Try a sandbox, since containers forbid parts of each. Return why it fails, if it does."""
    try:
        done = _trial("true > file", sandbox_name)
    except CommandAborted as failure:
        return one_line(str(failure).partition("`: ")[2] or str(failure), 200).rstrip(".")
    return None if done.succeeded else one_line(done.stderr, 200) or "a trial command failed"


def way_around_gateway(sandbox_name: str, stages_have_network: bool) -> str | None:
    """Say why a program behind the gateway would reach the network all the same, if it would."""
    if not gives_own_network(sandbox_name):
        return f"the sandbox ({sandbox_name}) cannot keep it to the gateway here"
    if stages_have_network:
        return "this task's stages have it, and they run the program's code"
    return None


@cache
def gives_own_network(sandbox_name: str) -> bool:
    """Try whether a sandbox can give a command a network that has only loopback."""
    if sandbox_name == "none":
        return False
    try:
        done = _trial(f"readlink {_OWN_NETWORK}", sandbox_name, loopback=True)
    except CommandAborted:
        return False
    return done.succeeded and done.stdout.strip() != os.readlink(_OWN_NETWORK)


def _trial(line: str, sandbox_name: str, *, loopback: bool = False) -> ProcessResult:
    with tempfile.TemporaryDirectory() as folder, closing(Supervisor()) as processes:
        tree = Path(folder).resolve()
        access = Access((), (str(tree),), loopback=loopback)
        return processes.run(Command(line, tree, {}, 60, sandbox_name, access))


def not_stopped(sandbox_name: str) -> list[str]:
    """List what a candidate can still do in this sandbox."""
    gaps = _OPEN_IN_AN_IMAGE if sandbox_name == APPTAINER else load_sandbox(sandbox_name).gaps()
    return [*gaps, *_ALWAYS_OPEN]
