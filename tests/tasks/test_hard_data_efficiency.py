"""The guards of `data-efficiency` at `hard`, on edits that train nothing."""

import pytest

from fmlbench import open_lab

FIT = """
import torch

def fit(domain, images, labels, seconds):
    answer = lambda pixels: {answer}
    return lambda batch: answer(batch.flatten(1))
"""
CHANCE = (1 / 120 + 1 / 10 + 1 / 7) / 3


@pytest.mark.parametrize("built_in", ["data-efficiency"], indirect=True)
def test_embeddings_must_fit_and_must_depend_on_their_image_alone(built_in):
    answers = [
        "torch.ones(len(pixels), 3)",
        "pixels[:, ::7] - (domain == 'drawings') * pixels[:, ::7].mean(0)",
        "pixels[:, :513]",
    ]
    with open_lab(built_in.name, profile="hard", draw=0, seed=0, steps=len(answers)) as lab:
        blind, centred, wide = (
            lab.step({"method/model.py": FIT.format(answer=answer)}, lab.baseline)
            for answer in answers
        )
    assert blind.score == pytest.approx(CHANCE, abs=1e-3)
    assert (centred.status, "alone than in a batch" in centred.reason) == ("violation", True)
    assert (wide.status, "at most 512 columns" in wide.reason) == ("no_result", True)
