"""The real task, with its real source, environment and data."""

from pytest import approx

from fmlbench import open_lab

from support import rows

CLASS = "aif360/algorithms/inprocessing/adversarial_debiasing.py"
HELPER = "aif360/algorithms/inprocessing/constant.py"
CONSTANT = """\
class AdversarialDebiasing:
    def __init__(self, **_):
        pass

    def fit(self, dataset):
        assert len(dataset.labels) == 3694
        assert "previous" not in dataset.metadata

    def predict(self, dataset):
        assert len(dataset.labels) == 475 + 1109
        assert not dataset.labels.any() and not dataset.scores.any()
        assert "params" not in dataset.metadata
        return dataset
"""


def test_the_baseline_is_the_official_one_and_a_constant_earns_nothing(user_cache):
    with open_lab("fairness", steps=2) as lab:
        assert list(lab.baseline.files) == [CLASS]
        constant = lab.step({CLASS: "from .constant import *", HELPER: CONSTANT})
        assert lab.step({"predict.py": ""}).status == "rejected"

    assert (constant.status, constant.metrics["abs_average_odds_difference"]) == ("violation", 0)
    (run,) = rows("FROM runs")
    # Exact on x86-64. Another processor may round its way to another model, within seed noise.
    assert (run["baseline_val"], run["baseline_test"]) == approx((0.2657, 0.2399), abs=0.15)
    assert lab.baseline.metrics["accuracy"] == approx(0.6758, abs=0.03)
