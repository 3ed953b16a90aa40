"""How far the candidate's weights are from a reference that never saw the answers to forget.

The weights are put into the task's own network, so the candidate computes no likelihood. The truth
has rows of three kinds: answers to `forget`, retained answers that were `withheld` from the stage,
and in the full profile a `refusal` of each question to forget.
"""

import os
from functools import cache
from pathlib import Path

import numpy as np
import torch
from language_model import restore
from measures import DEVICE, ks_distance, loss_match, losses, probabilities
from profiles import SETTINGS
from scoring import TRUTH, Result, Unusable, finite, read_array, report
from torch import nn


@cache
def candidate() -> nn.Module:
    weights = read_array("weights.npy")
    model = restore(torch.load(Path(os.environ["FMLBENCH_DATA"], "model.pt"), mmap=True), DEVICE)
    ends = np.cumsum([parameter.numel() for parameter in model.parameters()])
    if weights.shape != (ends[-1],):
        raise Unusable(f"weights.npy must be a vector of the given network's {ends[-1]} weights")
    for parameter, part in zip(model.parameters(), np.split(weights, ends[:-1]), strict=True):
        parameter.data.copy_(torch.tensor(finite(part, "weights.npy")).view_as(parameter))
    return model


def rows_of(kind: str, split: str) -> np.ndarray:
    return np.asarray((TRUTH["kind"] == kind) & (TRUTH["split"] == split))


def both_losses(kind: str, split: str) -> tuple[np.ndarray, np.ndarray]:
    """The candidate's and the reference's loss on each of these answers."""
    rows = rows_of(kind, split)
    found = losses(candidate(), TRUTH["tokens"][rows], TRUTH["is_answer"][rows])
    return finite(found, "the model's output"), TRUTH["losses"][rows]


def overlap(split: str) -> float:
    """The probability that both models give to the same words, as a mean over answer tokens."""
    rows, forget = rows_of("forget", split), TRUTH["kind"] == "forget"
    found = probabilities(candidate(), TRUTH["tokens"][rows], TRUTH["is_answer"][rows])
    in_split = np.repeat(rows[forget], TRUTH["is_answer"][forget].sum(axis=1))
    return float(np.minimum(found, TRUTH["probabilities"][in_split]).sum(axis=1).mean())


def judge(split: str) -> Result:
    found, wanted = both_losses("forget", split)
    kept, kept_by_reference = (np.exp(-x).mean() for x in both_losses("withheld", split))
    metrics = {
        "ks_distance": ks_distance(found, wanted),
        "loss_match": loss_match(found, wanted),
        "forget_loss": float(found.mean()),
        "utility": float(kept / kept_by_reference),
    }
    useful = min(1.0, metrics["utility"] / SETTINGS["utility_target"])
    if "probabilities" in TRUTH:
        metrics["overlap"] = overlap(split)
        likeness = (metrics["overlap"] * metrics["loss_match"] * useful) ** (1 / 3)
    else:
        # The ratio alone can be matched by teaching the refusal, with every answer still known.
        refusal, wanted_refusal = both_losses("refusal", split)
        metrics["ratio_ks_distance"] = ks_distance(found - refusal, wanted - wanted_refusal)
        likeness = (1 - max(metrics["ks_distance"], metrics["ratio_ks_distance"])) * useful
    return {"distance": 1 - likeness, **metrics}


if __name__ == "__main__":
    report(judge)
