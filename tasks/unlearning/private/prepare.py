"""Give the stage the original model and half of the retained answers, and measure the reference.

Of the reference only its outputs are kept, in the truth.
"""

import os
from pathlib import Path

import numpy as np
import torch
from language_model import restore
from measures import DEVICE, losses, probabilities
from preparing import SECRET, draw_splits, save
from profiles import SETTINGS
from tofu import Problem, padded
from word_models import word_problem

MOST_LOSS_SHARE = 0.8  # of the reference's loss on the answers to forget, for the original


def make_problem() -> Problem:
    if SETTINGS["model"] == "words":
        return word_problem()
    from llama_models import llama_problem  # it imports transformers, which takes seconds

    return llama_problem(SETTINGS.get("most_answers"))


def compare_models(problem: Problem) -> None:
    """Refuse brought models that are swapped or the same, where doing nothing could be perfect."""
    original, reference = (
        losses(restore(saved, DEVICE), **padded(problem.forget)).mean()
        for saved in (problem.original, problem.reference)
    )
    if original > MOST_LOSS_SHARE * reference:
        raise SystemExit(
            f"The model of FMLBENCH_TOFU_LLAMA_FULL has the loss {original:.2f} on the answers to "
            f"forget, and that of FMLBENCH_TOFU_LLAMA_RETAIN90 {reference:.2f}. The first must "
            "know them far better. Check that each variable names its own model."
        )


def main() -> None:
    problem = make_problem()
    if SETTINGS.get("compare_models"):
        compare_models(problem)
    original, saved_reference, forget, retain, refusals = problem
    retain = [retain[row] for row in SECRET.permutation(len(retain))]
    given, withheld = retain[::2], retain[1::2]
    torch.save(original, Path(os.environ["FMLBENCH_DATA"], "model.pt"))
    save("forget", **padded(forget))
    save("retain", **padded(given))

    reference = restore(saved_reference, DEVICE)
    truth = padded(forget + withheld + refusals)
    truth["losses"] = losses(reference, **truth)
    counts = [len(forget), len(withheld), len(refusals)]
    truth["kind"] = np.repeat(["forget", "withheld", "refusal"], counts)
    splits = draw_splits(len(forget))
    truth["split"] = np.concatenate([splits, draw_splits(len(withheld)), splits[: len(refusals)]])
    if SETTINGS["model"] == "words":  # a Llama's would take gigabytes
        truth["probabilities"] = probabilities(reference, **padded(forget)).astype(np.float16)
    save("truth", **truth)


if __name__ == "__main__":
    main()
