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


def make_problem() -> Problem:
    if SETTINGS["model"] == "words":
        return word_problem()
    from llama_models import llama_problem  # it imports transformers, which takes seconds

    return llama_problem(SETTINGS.get("most_answers"))


def main() -> None:
    original, saved_reference, forget, retain, refusals = make_problem()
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
