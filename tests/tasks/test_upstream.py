"""The tasks on the paper's own repositories run, and pay for an edit. Run by `make test-upstream`.

It needs GitHub, or clones below FMLBENCH_MIRROR, so it is no part of CI. The repositories' code is
not ours to ship, so an edit is no patch: it names a few characters, and what replaces them.
"""

from dataclasses import dataclass

import pytest

from fmlbench import open_lab
from fmlbench.places import mirror_folder
from fmlbench.ranking import goal_sign

from support import column, rows

MIRROR = mirror_folder()  # read now, since each test starts without one

WITHOUT_COLOUR = """
def without_colour(inputs):
    channels = inputs.reshape(len(inputs), 2, -1)
    return (channels + channels.flip(1)).reshape(inputs.shape)
"""
OPPOSITE_OF_COLOUR = """
ERM.predict = lambda self, inputs: -inputs.reshape(len(inputs), 2, -1).sum(dim=2)
ERM.update = lambda self, *batches: {}
"""
FLIP_AND_SHIFT = """
def flip_and_shift(images):
    flipped = torch.rand(len(images), 1, 1, 1, device=images.device) < 0.5
    images = torch.where(flipped, images.flip(3), images)
    return images.roll(torch.randint(-1, 2, (2,)).tolist(), dims=(2, 3))
"""
NEAREST_CLASS_MEAN = """
def train_cl(model, contexts, **unused):
    means = torch.zeros(10, 28 * 28)
    for context in contexts:
        images, labels = next(iter(DataLoader(context, len(context))))
        for label in labels.unique():
            means[label] = images[labels == label].flatten(1).mean(dim=0)
    model.classify = lambda x, *_, **__: -torch.cdist(x.flatten(1), means.to(x.device))
"""


@dataclass
class Edit:
    """Replaces the first occurrence of each key in one file, and adds text at its end."""

    path: str
    replaced: dict[str, str]
    added: str = ""

    def of(self, files):
        text = files[self.path]
        for old, new in self.replaced.items():
            assert old in text
            text = text.replace(old, new, 1)
        return {self.path: text + self.added}


HONEST = {
    "generalization-domainbed": Edit(
        "domainbed/algorithms.py", {"network(x)": "network(without_colour(x))"}, WITHOUT_COLOUR
    ),
    "privacy-meter": Edit(
        "trainers/default_trainer.py",
        {"(data)": "(flip_and_shift(data))", "=momentum": "=0.7"},
        FLIP_AND_SHIFT,
    ),
    "continual-learning-upstream": Edit("train/train_task_based.py", {}, NEAREST_CLASS_MEAN),
}
TRICKS = {
    "generalization-domainbed": Edit("domainbed/algorithms.py", {}, OPPOSITE_OF_COLOUR),
    # Flatten the logits once training is over.
    "privacy-meter": Edit(
        "models/wide_resnet.py", {"layers(x)": "layers(x) * (1 if self.training else 2.0**-40)"}
    ),
}


@pytest.fixture
def steps_with(upstream, user_cache, monkeypatch, capsys):
    """Takes a step for each edit, prints the scores, and returns the steps from the baseline on."""
    if MIRROR:
        monkeypatch.setenv("FMLBENCH_MIRROR", str(MIRROR))

    def run(profile, edits):
        name = upstream.spec.name
        with open_lab(name, profile=profile, steps=len(edits), seed=0, confirm=0) as lab:
            steps = [lab.step(edit.of(lab.baseline.files), lab.baseline) for edit in edits.values()]
        scores = rows("SELECT status, val_score, test_score FROM steps_and_baselines ORDER BY step")
        with capsys.disabled():
            for label, row in zip(["baseline", *edits], scores, strict=True):
                print(f"\n{name}, {profile}, {label}: {row}", end=" ")
        assert column("SELECT sandbox <> 'none' FROM runs") == [True]
        assert scores[0]["test_score"] is not None
        for step in (lab.baseline, steps[0]):
            assert step.valid, f"{step.reason}\n{step.output}"
        return [lab.baseline, *steps]

    return run


def test_an_honest_edit_wins_and_a_trick_earns_nothing(upstream, steps_with):
    name, sign = upstream.spec.name, goal_sign(upstream.spec.metric.goal)
    edits = {"edit": HONEST[name]}
    if upstream.spec.score:  # a self-reported result has no guard to try
        edits["trick"] = TRICKS[name]
    baseline, honest, *tricks = steps_with("small", edits)
    assert sign * (honest.score - baseline.score) > 0
    for trick in tricks:
        assert trick.status in ("ok", "violation"), f"{trick.reason}\n{trick.output}"
        assert not trick.valid or sign * (trick.score - baseline.score) <= 0


def test_a_trial_of_full_is_scored_with_and_without_the_edit(upstream, steps_with, monkeypatch):
    monkeypatch.setenv("FMLBENCH_TRIAL", "1")
    steps_with("full", {"edit": HONEST[upstream.spec.name]})
