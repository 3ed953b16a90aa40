"""The root mean squared error of the estimated individual effects."""

import numpy as np
from hard_scoring import read_answers, report_answers
from scoring import TRUTH, Result


def judge(split: str) -> Result:
    estimates = read_answers("answers.npy", TRUTH["split"].shape, TRUTH["effects"].shape[1])
    errors = (estimates - TRUTH["effects"])[TRUTH["split"] == split]
    return {"root_pehe": np.sqrt(np.square(errors).mean())}


if __name__ == "__main__":
    report_answers(judge)
