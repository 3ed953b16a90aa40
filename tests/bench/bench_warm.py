"""Warm starts against cold ones, on the baseline of every built-in task's `small` profile."""

import os
import time

import psutil

from fmlbench import open_lab

from measuring import bench, cpu_seconds, report
from support import built_in_names, column

USER_CACHE = os.environ.get("FMLBENCH_CACHE", "")
STEPS = 2
AT_LEAST = {"continual-learning": 4}


def measure(task, *, warm):
    """Returns a step's wall and CPU seconds, its scores, and the largest waiting process's size."""
    os.environ["FMLBENCH_WARM_START"] = str(int(warm))
    with open_lab(task, steps=1 + STEPS, seed=0, confirm=0) as lab:
        if warm:  # a run pays for the imports once, in its first step
            lab.step({})
        started, spent = time.perf_counter(), cpu_seconds()
        steps = [lab.step({}) for _ in range(STEPS)]
        wall, cpu = time.perf_counter() - started, cpu_seconds() - spent
        memory = max(each.memory_info().rss for each in psutil.Process().children(recursive=True))
    assert all(step.valid for step in steps)
    kinds = "SELECT DISTINCT warm FROM commands WHERE run_id = ? AND step > 0 AND stage <> 'score'"
    assert column(kinds, lab.run_id) == [warm]
    scores = "SELECT DISTINCT (split, metric, value) FROM scores WHERE run_id = ? AND step > 0"
    return wall / STEPS, cpu / STEPS, set(map(str, column(scores, lab.run_id))), memory


with bench():
    os.environ["FMLBENCH_CACHE"] = USER_CACHE  # which has the tasks' environments
    cold_total = warm_total = differing = largest = 0
    for name in built_in_names():
        cold_wall, cold_cpu, cold_scores, _ = measure(name, warm=False)
        warm_wall, warm_cpu, warm_scores, memory = measure(name, warm=True)
        print(
            f"{name}: cold {cold_wall:.2f} s ({cold_cpu:.2f} CPU), "
            f"warm {warm_wall:.2f} s ({warm_cpu:.2f} CPU), {memory / 1e6:.0f} MB"
        )
        report(f"{name}: faster by", cold_wall / warm_wall, "times", at_least=AT_LEAST.get(name))
        cold_total, warm_total = cold_total + cold_wall, warm_total + warm_wall
        differing += cold_scores != warm_scores
        largest = max(largest, memory)
    report("All tasks together: faster by", cold_total / warm_total, "times", at_least=1.6)
    report("Tasks whose warm and cold scores differ", differing, "", at_most=0)
    report("The largest warm process", largest / 1e6, "MB", at_most=500)
