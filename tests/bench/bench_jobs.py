"""Two jobs against one, on a task that only computes. It needs two idle cores."""

import os
import subprocess
import time

from measuring import bench, report
from support import FMLBENCH, TRAIN, column, write_files, write_task

ROUNDS, STEPS = 4, 6
# A fixed amount of work, not of time, so that sharing a core would show.
WORK = "sum(n * n % 7 for n in range(20_000_000))\n"
AGENT = """\
def search(lab):
    while lab.steps_left:
        lab.step({"model.py": f"VAL = TEST = {lab.rng.random()}"})
"""
SWEEP = f'task = "busy"\nagent = "agent.py"\nrounds = {ROUNDS}\nsteps = {STEPS}\nthreads = 1\n'


def steps_a_minute(folder, jobs):
    """From the command's start to its end, with a store and a cache of its own."""
    store = folder / f"store-{jobs}"
    command = [*FMLBENCH, "sweep", folder / "study.toml", "--jobs", str(jobs), "--store", store]
    env = os.environ | {"FMLBENCH_CACHE": str(folder / f"cache-{jobs}")}
    started = time.perf_counter()
    subprocess.run(command, env=env, check=True, capture_output=True)
    seconds = time.perf_counter() - started
    assert column("SELECT count(*) FROM steps WHERE valid", store=store) == [ROUNDS * STEPS]
    return ROUNDS * STEPS / seconds * 60


with bench() as folder:
    write_task(folder / "busy", files={"repo/train.py": WORK + TRAIN})
    write_files(folder, {"agent.py": AGENT, "study.toml": SWEEP})
    one, two = steps_a_minute(folder, 1), steps_a_minute(folder, 2)
    report("One job", one, "steps a minute")
    report("Two jobs", two, "steps a minute")
    report("Two jobs against one", two / one, "times", at_least=1.8)
