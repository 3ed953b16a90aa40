"""Seats a player at a `hard` task for 30 blind steps: hard_play.py TASK FOLDER.

The folder gets all that the player may see: TASK.md, the read-only files, and model.py, which
`./step "an idea"` runs. At the end the best steps within 3, 10 and 30 become the task's ladder.
"""

import os
import sys
from pathlib import Path

from fmlbench import open_lab
from fmlbench.diffs import unified_diff
from fmlbench.ranking import best_step
from fmlbench.task.loading import find_task
from fmlbench.task.patches import LADDERS

from support import write_files

MODEL = "method/model.py"
RUNGS = (3, 10, 30)
STEP = '#!/bin/sh\ncd "$(dirname "$0")" && printf %s "$*" > .idea && cat .result\n'


def result(lab, step):
    outcome = f"{step.score:.4f} {dict(step.metrics)}" if step.valid else step.reason
    return (
        f"{step.output}\nStep {step.number}: {step.status}, {outcome}\n"
        f"The best is step {lab.best.number}, with {lab.best.score:.4f}. "
        f"Steps left: {lab.steps_left}.\n"
    )


def set_up(seat, lab):
    baseline = lab.baseline.files[MODEL]
    brief = f"{lab.task.description}\nThe goal is the {lab.task.goal} of {lab.task.metric}.\n\n"
    files = {f"read-only/{path}": lab.read(path) for path in lab.task.context}
    files |= {"model.py": baseline, "steps/00.py": baseline, "step": STEP}
    write_files(seat, files | {"TASK.md": brief + result(lab, lab.baseline)})
    (seat / "step").chmod(0o755)
    for pipe in (".idea", ".result"):
        os.mkfifo(seat / pipe)


def write_ladder(lab, folder):
    steps = [lab.baseline, *lab.steps]
    for last in RUNGS:
        scores = {step.number: step.score for step in steps[: last + 1] if step.valid}
        if best := best_step(scores, lab.task.goal):
            patch = unified_diff(MODEL, steps[0].files[MODEL], steps[best].files[MODEL])
            write_files(folder, {f"step-{best:02}.patch": patch})


task, seat = sys.argv[1], Path(sys.argv[2])
with open_lab(task, profile="hard", draw=1001, seed=0, steps=RUNGS[-1], confirm=0) as lab:
    set_up(seat, lab)
    while lab.steps_left:
        idea = (seat / ".idea").read_text()
        step = lab.step({MODEL: (seat / "model.py").read_text()}, lab.best, idea)
        (seat / f"steps/{step.number:02}.py").write_text(step.files[MODEL])
        (seat / ".result").write_text(result(lab, step))
    write_ladder(lab, find_task(task, "hard").folder / LADDERS / "hard")
