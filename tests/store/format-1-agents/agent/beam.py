"""Improve the best step, by an instruction from a file."""

from pathlib import Path

import widths

from fmlbench.agents.lineage import ranked
from fmlbench.agents.proposer import Proposer

INSTRUCTION = (Path(__file__).parent / "instruction.txt").read_text()


def search(lab):
    proposer = Proposer(lab)
    while lab.steps_left:
        beam = ranked(lab, [lab.baseline, *lab.steps])[: widths.BEAM]
        proposer.edit(lab.rng.choice(beam), INSTRUCTION, history=lab.steps)
