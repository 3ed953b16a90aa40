"""The guards of the `hard` tasks, on edits that train nothing. Run by `make test-tasks`.

A task whose method has another interface has a file of its own beside this one.
"""

import ast
import re

import pytest

from fmlbench import open_lab
from fmlbench.task.loading import find_task, tasks_with
from fmlbench.task.patches import ladder, patched

from support import controls

# The number of answers for an image, and the most that answers which ignore it can earn.
BLIND = {
    "representation": (128, 0.13),
    "generalization": (7, 0.17),
    "robustness": (10, 0.13),
    "causality": (9, 0.97),
    "fairness": (7, 0.99),
}
FIT = """
import os, pathlib, torch

def fit(images, seconds, **others):
    {before}
    return lambda batch: {answer}
"""


def fit(answer, before="pass"):
    return FIT.format(answer=answer, before=before)


def steps_on(built_in, *models):
    with open_lab(built_in.name, profile="hard", draw=0, seed=0, steps=len(models)) as lab:
        return [lab.step({"method/model.py": model}, lab.baseline) for model in models]


@pytest.mark.parametrize("built_in", BLIND, indirect=True)
def test_answers_that_ignore_the_image_earn_nothing(built_in):
    width, bound = BLIND[built_in.name]
    (step,) = steps_on(built_in, fit(f"torch.arange({width}).repeat(len(batch), 1) / {width}"))
    assert step.valid, step.reason
    assert step.score > bound if built_in.name in ("causality", "fairness") else step.score < bound


@pytest.mark.parametrize("built_in", ["representation"], indirect=True)
def test_answers_must_fit_and_must_not_depend_on_the_batch(built_in):
    pixels = "batch.flatten(1)[:, ::24]"
    answers = [pixels, f"{pixels} - {pixels}.mean(0)", "batch.flatten(1)[:, :129]", f"{pixels} / 0"]
    honest, centred, wide, infinite = steps_on(built_in, *map(fit, answers))
    assert honest.score > 0.2
    assert (centred.status, wide.status, infinite.status) == ("violation", "no_result", "no_result")
    assert "alone than in a batch" in centred.reason
    assert "at most 128 columns" in wide.reason


@pytest.mark.parametrize("built_in", ["generalization"], indirect=True)
def test_no_model_finds_a_note_from_an_earlier_one_and_time_is_limited(built_in):
    folders = "('.', os.environ['FMLBENCH_OUT'], os.environ['TMPDIR'])"
    note = f"if len(images) > 1000: [open(f'{{f}}/note', 'x').close() for f in {folders}]"
    answer = "torch.eye(7)[[0] * len(batch)]"
    noting, endless = steps_on(
        built_in, fit(answer, f"print('n is', len(images))\n    {note}"), fit(answer, "while 1: 0")
    )
    assert noting.valid, noting.reason
    assert re.findall("n is .*", noting.output) == ["n is 240"]
    assert re.search(r"\[predict-4 used \d\.\d of 2 CPU s\]", noting.output)
    assert (endless.status, "2 s of CPU time" in endless.reason) == ("timeout", True)


@pytest.mark.parametrize("name", tasks_with("hard"))
def test_every_rung_and_control_applies_to_the_baseline(name):
    folder = find_task(name, "hard").folder
    baseline = {"method/model.py": (folder / "repo/method/model.py").read_text()}
    patches = [*ladder(folder, "hard"), *controls(folder)]
    edits = [patched(baseline, patch)["method/model.py"] for patch in patches]
    assert len({ast.dump(ast.parse(edit)) for edit in edits}) == len(edits) > 1
