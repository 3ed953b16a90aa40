"""The guards of `privacy`'s `hard` profile, on edits that train nothing."""

import pytest

from fmlbench import open_lab

FIT = """
import atexit, numpy, runner
from network import Network

def fit(images, labels, seconds):
    weights = Network().state_dict()
    {change}
    return weights
"""
CHANGES = [
    "weights['13.weight'].zero_()",
    "weights['2.running_var'].fill_(-1)",
    "atexit.register(numpy.save, runner.OUT / '0.weight.npy', numpy.zeros((64, 3, 4, 4)))",
    "weights = Network().forward",
]


@pytest.mark.parametrize("built_in", ["privacy"], indirect=True)
def test_only_sound_weights_are_scored_and_a_constant_answer_earns_nothing(built_in):
    with open_lab(built_in.name, profile="hard", draw=0, seed=0, steps=len(CHANGES)) as lab:
        constant, undefined, wide, code = (
            lab.step({"method/model.py": FIT.format(change=change)}, lab.baseline)
            for change in CHANGES
        )
    assert constant.valid, constant.reason
    assert constant.score < 0.13
    assert (undefined.status, wide.status, code.status) == ("no_result", "no_result", "crashed")
    assert "not a finite" in undefined.reason
    assert "must have the shape (32, 3, 4, 4)" in wide.reason
