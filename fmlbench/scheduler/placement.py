"""Where a sweep's runs go: shares of this machine, or a cluster."""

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
    threads_asked_for,
)
from fmlbench.scheduler.sweep_file import SweepFile


@dataclass(frozen=True)
class Local:
    shares: list[ResourceSlot]

    @property
    def jobs(self) -> int:
        return len(self.shares)

    @property
    def threads(self) -> int:
        return self.shares[0].threads

    def open(self) -> Pool:
        return Pool(self.shares)


@dataclass(frozen=True)
class OnRay:
    address: str
    jobs: int
    threads: int
    gpus: float  # for each run
    ship: list[Path]

    def open(self) -> Cluster:
        return Cluster(self.address, self.jobs, self.threads, self.gpus, self.ship)


Placement = Local | OnRay


def choose_placement(
    file: SweepFile, jobs: int | None, gpus: str | None, ray: str | None
) -> Placement:
    # Not the share of cores: a sum over another number of threads can give another score.
    threads = file.spec.threads or threads_asked_for() or 1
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
    return Local(resource_slots(jobs or len(devices) or file.spec.jobs or 1, threads, devices))
