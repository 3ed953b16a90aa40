"""What may pass between the contexts of the hard `continual-learning`. Run by `make test-tasks`."""

import pytest

from fmlbench import open_lab

MODEL = """
import torch
from runner import OUT

def learn(stream, state, images, labels, seconds):
    {before}
    return {state}

def classifier(stream, state):
    return lambda batch: torch.arange(state[0]).repeat(len(batch), 1)
"""
FULL = "bytes([int(labels.max()) + 1]) * 1024"
REFUSED = {
    "takes 1025 bytes": ("pass", "bytes(1025)"),
    "must be bytes": ("pass", "[images]"),
    "also holds ['aside']": ("(OUT / 'aside').touch()", FULL),
    "takes 2000 bytes": ("(OUT / 'characters').write_bytes(bytes(2000))", FULL),
}


@pytest.mark.parametrize("built_in", ["continual-learning"], indirect=True)
def test_only_a_small_state_reaches_the_next_context(built_in):
    with open_lab(built_in.name, profile="hard", draw=0, seed=0, steps=1 + len(REFUSED)) as lab:

        def step(before, state):
            model = MODEL.format(before=before, state=state)
            return lab.step({"method/model.py": model}, lab.baseline)

        full = step("pass", FULL)
        assert full.valid, full.reason
        assert full.score < 0.07
        for message, edit in REFUSED.items():
            refused = step(*edit)
            assert (refused.status, message in refused.output) == ("crashed", True)
