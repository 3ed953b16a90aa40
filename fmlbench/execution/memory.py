"""How much memory a command may use: most of the machine's, or its share of the job's cgroup."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import psutil

JOBS_VARIABLE = "FMLBENCH_JOBS_AT_ONCE"  # the scheduler tells each job how many share the machine
_USABLE = 0.9
_OWN_PROCESS = Path("/proc/self")


def default_memory(workers: int = 1) -> int:
    """Return the bytes for a command that names no limit, in a job with so many workers."""
    return cgroup_share(workers) or int(_USABLE * psutil.virtual_memory().total)


def cgroup_share(workers: int = 1) -> int | None:
    """Return one worker's bytes, if a cgroup allows less than the machine has.

    It is divided since Slurm or a container may end the whole job when the sum goes over.
    """
    if not (limit := cgroup_limit()):
        return None
    jobs = os.environ.get(JOBS_VARIABLE, "")
    return int(_USABLE * limit / workers / max(1, int(jobs) if jobs.isdecimal() else 1))


def cgroup_limit() -> int | None:
    """Return the lowest limit of our cgroup and those above it, if that is below the machine's."""
    limits = []
    for file in _limit_files():
        with contextlib.suppress(OSError, ValueError):  # "max" is no limit
            limits.append(int(file.read_text()))
    machine = psutil.virtual_memory().total
    return min((limit for limit in limits if limit < machine), default=None)


def _limit_files() -> Iterator[Path]:
    groups: dict[str, PurePosixPath] = {}  # by controller; version 2 names none
    for line in _lines("cgroup"):
        _, controllers, group = line.split(":", 2)
        groups |= dict.fromkeys(controllers.split(","), PurePosixPath(group))
    for line in _lines("mountinfo"):
        _, _, _, root, mounted_at, *_, kind, _, options = line.split(" ")
        if kind == "cgroup2":
            own, name = groups.get(""), "memory.max"
        elif kind == "cgroup" and "memory" in options.split(","):
            own, name = groups.get("memory"), "memory.limit_in_bytes"
        else:
            continue
        # A container has only its own part of the hierarchy mounted.
        if own and own.is_relative_to(root):
            below = own.relative_to(root)
            yield from (Path(mounted_at, each, name) for each in (below, *below.parents))


def _lines(name: str) -> list[str]:
    try:
        return [os.fsdecode(line) for line in (_OWN_PROCESS / name).read_bytes().splitlines()]
    except OSError:  # only Linux has them
        return []
