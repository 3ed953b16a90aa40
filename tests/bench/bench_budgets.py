"""How much of its CPU time each `hard` baseline uses on this machine."""

import os

from fmlbench import open_lab
from fmlbench.evaluation.baseline import BrokenBaseline
from fmlbench.task.loading import tasks_with

from measuring import bench, report
from support import rows

USER_CACHE = os.environ.get("FMLBENCH_CACHE", "")
USED = "SELECT stage, cpu_seconds FROM commands WHERE run_id = ? AND step = 1 AND stage <> 'score'"

with bench():
    os.environ["FMLBENCH_CACHE"] = USER_CACHE  # which has the tasks' environments
    failed = 0
    for name in tasks_with("hard"):
        try:
            with open_lab(name, profile="hard", steps=1, seed=0, draw=0) as lab:
                failed += not lab.step({}).valid
        except BrokenBaseline as error:
            print(error)
            failed += 1
            continue
        budgets = {each.name: each.cpu_seconds for each in lab.task.stages if each.cpu_seconds}
        used = {each["stage"]: each["cpu_seconds"] for each in rows(USED, lab.run_id)}
        report(f"{name}: a step's budget", sum(budgets.values()), "CPU s", at_most=30)
        fullest = max(used.get(stage, 0) / budget for stage, budget in budgets.items())
        report(f"{name}: its fullest stage", 100 * fullest, "%")
    report("Baselines that go over their time", failed, "", at_most=0)
