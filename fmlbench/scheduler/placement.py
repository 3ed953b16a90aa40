"""Where a grid's runs go: resource slots on this machine, or a cluster."""

import re
from dataclasses import dataclass
from pathlib import Path

from fmlbench.errors import InputError
from fmlbench.scheduler.backends.local import Pool
from fmlbench.scheduler.backends.ray_cluster import DEFAULT_JOBS, Cluster
from fmlbench.scheduler.backends.slots import (
    ResourceSlot,
    chosen_gpus,
    resource_slots,
)
from fmlbench.scheduler.sweep_file import SweepFile


@dataclass(frozen=True)
class Local:
    """On this machine, one job in each slot."""

    slots: list[ResourceSlot]
    threads: int  # for each candidate

    @property
    def jobs(self) -> int:
        return len(self.slots)

    def open(self) -> Pool:
        return Pool(self.slots)


@dataclass(frozen=True)
class OnRay:
    """On a Ray cluster that is already running."""

    address: str
    jobs: int
    threads: int
    gpus: float  # for each run
    ship: list[Path]

    def open(self) -> Cluster:
        return Cluster(self.address, self.jobs, self.gpus, self.ship)


Placement = Local | OnRay


def choose_placement(
    file: SweepFile, jobs: int | None, gpus: str | None, ray: str | None
) -> Placement:
    """Work out where a sweep runs, from its file and from the options of `fmlbench sweep`."""
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs takes a whole number from 1, not {jobs!r}.")
    threads = file.spec.threads_each
    if ray is not None:
        each = {None: "0", "all": "1"}.get(gpus, gpus) or ""
        if not re.fullmatch(r"\d{1,3}|0?\.\d{1,4}", each):
            raise InputError(f"With --ray, --gpus takes how many each run gets, not {gpus!r}.")
        ship = [file.place(written) for written in file.spec.ship]
        # The file's `jobs` is meant for one machine.
        return OnRay(ray, jobs or DEFAULT_JOBS, threads, float(each), ship)
    devices = [] if gpus is None else chosen_gpus(gpus)
    if devices and jobs and jobs > len(devices):
        raise InputError(
            f"--jobs {jobs} needs as many GPUs, and --gpus names {len(devices)}: "
            f"{','.join(devices)}. It takes a list, such as 0,1."
        )
    return Local(
        resource_slots(jobs or len(devices) or file.spec.jobs or 1, threads, devices), threads
    )
