"""The demo's stand-in for a capable model: it takes a built-in task's known edits, one a step.

It reads them from the task's private files, so it is no agent to compare with, and has no name.
"""

from fmlbench.lab.lab import Lab
from fmlbench.task.loading import find_task
from fmlbench.task.patches import REFERENCE_PATCH, ladder, patched
from fmlbench.text import read_text

USES_MODEL = False


def search(lab: Lab) -> None:
    task = find_task(lab.task.name, lab.task.profile)
    for patch in [task.folder / REFERENCE_PATCH, *ladder(task.folder, lab.task.profile)]:
        idea = read_text(patch).partition("\n")[0]
        lab.step(patched(lab.baseline.files, patch), idea=idea)
