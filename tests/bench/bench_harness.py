"""What the harness itself costs: starting up, and each step of a long run."""

import statistics
import subprocess
import sys
import time
from pathlib import Path

from fmlbench import open_lab

from measuring import bench, cpu_seconds, idle_task, report
from support import model

WINDOW = 100


def help_seconds():
    started = time.perf_counter()
    program = Path(sys.executable).with_name("fmlbench")
    subprocess.run([program, "--help"], check=True, capture_output=True)
    return time.perf_counter() - started


with bench() as folder:
    report("fmlbench --help", statistics.median(help_seconds() for _ in range(9)), "s", at_most=0.5)

    spent = {}
    with open_lab(idle_task(folder / "idle"), steps=1000) as lab:
        step = lab.baseline
        while lab.steps_left:
            step = lab.step(model(lab.rng.random()), step)
            assert step.valid
            if step.number in (10, 10 + WINDOW, 1000 - WINDOW, 1000):
                spent[step.number] = cpu_seconds()
    early = (spent[10 + WINDOW] - spent[10]) / WINDOW * 1000
    late = (spent[1000] - spent[1000 - WINDOW]) / WINDOW * 1000
    report("CPU a step, steps 10 to 110", early, "ms", at_most=40)
    report("CPU a step, steps 900 to 1,000", late, "ms", at_most=40)
    report("Late steps against early ones", late / early, "times", at_most=1.3)
