"""200 kills at random moments: no finished step is lost, and each run ends as if undisturbed."""

import itertools
import random

from killing import steps_despite_kills, undisturbed_steps
from measuring import bench, report
from support import write_task

KILLS = 200
STEPS = 80

with bench() as folder:
    task, killed, differing = write_task(folder / "toy"), 0, 0
    for seed in itertools.count():
        expected = undisturbed_steps(task, folder / f"calm-{seed}/store", seed, STEPS)
        store, rng = folder / f"rough-{seed}/store", random.Random(seed)
        found, kills = steps_despite_kills(task, store, seed, STEPS, rng, KILLS - killed)
        killed += kills
        differing += found != expected
        if killed == KILLS:
            break
    report(f"Runs that differ, of {seed + 1} with {killed} kills", differing, "", at_most=0)
