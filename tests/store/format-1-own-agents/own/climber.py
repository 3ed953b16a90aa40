"""Has the proposer improve the best step."""

import os

from fmlbench.agents.proposer import Proposer


def search(lab):
    proposer = Proposer(lab)
    while lab.steps_left:
        if lab.steps_left == 1 and os.environ.get("FAIL"):
            raise RuntimeError("stopped before the last step")
        proposer.edit(lab.best, "Improve it.", history=lab.steps)
