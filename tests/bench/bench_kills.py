"""1,000 kills, and power cuts and full disks, at random moments: nothing that was paid for is lost.

`bench_kills.py 100` makes fewer. `bench_kills.py 100 "power cuts: sweep"` keeps to the lines of the
output that have these words. The disks need root, since they are mounted.
"""

import os
import random
import sys
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from typing import NamedTuple

from kills.faults import PLACES, FullDisk, Kill, NoInodes, PowerCut, hide_mounts
from kills.processes import adopt_orphans
from kills.scenarios import SCENARIOS
from kills.trials import CHECKS, disturb

from measuring import bench, cpu_seconds, report

# Of 1,000. A kill of a sweep or of a confirmation costs several times as much as another.
KILLS = {
    "sweeps": 30,
    "set-up": 70,
    "strategies": 528,
    "outside agents": 180,
    "confirmation": 90,
    "derived runs": 102,
}
# Beside 1,000 kills.
POWER_CUTS = {
    "sweep": 3,
    "set-up": 16,
    "aide": 16,
    "command behind the gateway": 5,
    "confirm latest": 5,
    "extend": 5,
}
FILLINGS = {"set-up": 4, "aide": 4, "command behind the gateway": 2, "confirm latest": 2}
FAULTS = {
    "kills": Kill,
    "power cuts": PowerCut,
    **{f"full {place}s": partial(FullDisk, place) for place in PLACES},
    **{f"{place}s without inodes": partial(NoInodes, place) for place in PLACES},
}
KIND_OF = {name: kind for kind, named in SCENARIOS.items() for name in named}
IS_ROOT = os.geteuid() == 0


class Job(NamedTuple):
    fault: str
    scenario: str
    strikes: int

    def __str__(self):
        return f"{self.fault}: {self.scenario}"


def jobs_for(kills):
    for fault in FAULTS:
        of_1000 = POWER_CUTS if fault == "power cuts" else FILLINGS
        if fault == "kills":
            of_1000 = {name: KILLS[kind] // len(SCENARIOS[kind]) for name, kind in KIND_OF.items()}
        for name, share in of_1000.items():
            yield Job(fault, name, -(-share * kills // 1000))


def begin_worker():
    if IS_ROOT:
        hide_mounts()
    adopt_orphans()


def work(folder, job):
    start, scenario = cpu_seconds(), SCENARIOS[KIND_OF[job.scenario]][job.scenario]
    tally = disturb(scenario, FAULTS[job.fault], job.strikes, folder, random.Random())
    took = f"{tally.trials} trials and {cpu_seconds() - start:.0f} CPU s"
    print(f"  {job}: {tally.strikes.total()} in {took}", flush=True)
    for check, details in tally.problems:
        print(f"    {check}, {details}", flush=True)
    return tally


def summarize(fault, jobs, tallies):
    """Print where one fault struck, and what came of it."""
    by_kind, own = defaultdict(Counter), [job for job in jobs if job.fault == fault]
    for job in own:
        if job in tallies:
            by_kind[KIND_OF[job.scenario]] += tallies[job].strikes
    struck = sum(phases.total() for phases in by_kind.values())
    report(fault.capitalize(), struck, "", at_least=sum(job.strikes for job in own))
    print(f"  stopped a command: {sum(tallies[job].stopped for job in own if job in tallies)}")
    for kind, phases in by_kind.items():
        listed = ", ".join(f"{phase} {count}" for phase, count in phases.most_common())
        print(f"  {kind}: {phases.total()} ({listed})")


def main(kills="1000", words=""):
    jobs = [job for job in jobs_for(int(kills)) if words in str(job)]
    if not jobs:
        sys.exit(f"Nothing is named {words!r}.")
    if (possible := [job for job in jobs if IS_ROOT or job.fault == "kills"]) != jobs:
        print("Only root can mount the disks for the other faults.")
    workers = min(len(os.sched_getaffinity(0)) + 1, len(jobs))  # one more, since each waits often
    with bench() as folder:
        with ProcessPoolExecutor(workers, get_context("fork"), begin_worker) as pool:
            folders = [folder / str(number) for number in range(len(possible))]
            tallies = dict(zip(possible, pool.map(work, folders, possible), strict=True))
        for fault in dict.fromkeys(job.fault for job in jobs):
            summarize(fault, jobs, tallies)
        problems = Counter(check for tally in tallies.values() for check, _ in tally.problems)
        for check in CHECKS:
            report(check, problems[check], "", at_most=0)
        lingered = max((tally.longest_linger for tally in tallies.values()), default=0)
        report("Longest that a process outlived its command", lingered, "s")


if __name__ == "__main__":
    main(*sys.argv[1:])
