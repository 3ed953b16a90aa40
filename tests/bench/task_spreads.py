"""Measures `small` baselines on five seeds: task_spreads.py [TASK ...].

It renews tests/tasks/spreads.json, to which `make test-tasks` holds each reference edit, and prints
the figures of the table in docs/tasks.md.
"""

import json
import os
import sys
from statistics import stdev

from fmlbench import open_lab
from fmlbench.task.loading import BUILT_IN_TASKS
from fmlbench.task.patches import patched

from measuring import bench, cpu_seconds, report
from support import ROOT, built_in_names, rows

USER_CACHE = os.environ.get("FMLBENCH_CACHE", "")
RECORD = ROOT / "tests/tasks/spreads.json"
SEEDS = 5
SPLITS = ("val", "test")


def baseline_of(task, seed):
    with open_lab(task, steps=0, seed=seed) as lab:
        pass
    return rows("FROM runs WHERE run_id = ?", lab.run_id)[0]


def warm_steps(task):
    """Returns the reference edit's step, and the CPU seconds of the baseline's code after it."""
    with open_lab(task, steps=2, seed=0) as lab:
        lab.step(patched(lab.baseline.files, BUILT_IN_TASKS / task / "private/reference.patch"))
        spent = cpu_seconds()
        lab.step({}, lab.baseline)
        spent = cpu_seconds() - spent
    return rows("FROM steps WHERE run_id = ? AND step = 1", lab.run_id)[0], spent


with bench():
    os.environ["FMLBENCH_CACHE"] = USER_CACHE  # which has the tasks' environments
    for task in sys.argv[1:] or built_in_names():
        runs = [baseline_of(task, seed) for seed in range(SEEDS)]
        reference, seconds = warm_steps(task)
        found = {"version": runs[0]["task_version"]}
        for split in SPLITS:
            scores = [run[f"baseline_{split}"] for run in runs]
            found[split] = round(stdev(scores), 5)
            print(
                f"{task}, {split}: baseline {scores[0]:.4f} ± {found[split]:.4f}, "
                f"reference edit {reference[f'{split}_score']:.4f}"
            )
        report(f"{task}: a step", seconds, "CPU s", at_most=20)
        record = json.loads(RECORD.read_text()) | {task: found}
        RECORD.write_text(json.dumps(record, indent=2, sort_keys=True) + "\n")
