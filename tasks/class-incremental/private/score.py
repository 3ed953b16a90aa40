"""The mean over the phases of the accuracy on the classes known by then, within the budgets."""

from statistics import fmean

import numpy as np
from profiles import SETTINGS
from scoring import TRUTH, Result, Unusable, read_array, report

ALONE = SETTINGS["asked_alone"]
MOST_CHANGED = 0.01  # rounding may tip a near tie


def read_answers(phase: int) -> np.ndarray:
    """The labels given to the last images one by one, and then those given to all in batches."""
    answers = read_array(f"answers-{phase}.npy")
    if answers.shape != (ALONE + len(TRUTH["labels"]),):
        raise Unusable("the learner must return one row of scores for each image")
    return answers


def broken_rule(exemplars: int, state_kb: float, answers: np.ndarray) -> str | None:
    if exemplars > SETTINGS["exemplars"]:
        return f"a phase kept {exemplars} exemplars, and may keep {SETTINGS['exemplars']}"
    if state_kb > SETTINGS["state_kb"]:
        return f"a phase's state takes {state_kb:g} kB, and may take {SETTINGS['state_kb']}"
    if np.mean(answers[:, :ALONE] != answers[:, -ALONE:]) > MOST_CHANGED:
        return "images get other answers alone than in a batch"
    return None


def judge(split: str) -> Result:
    labels, known, rows = TRUTH["labels"], TRUTH["known"], TRUTH["split"] == split
    answers = np.stack([read_answers(phase) for phase in range(1, len(known) + 1)])
    right = answers[:, ALONE:] == labels
    each = {
        f"phase_{phase + 1}_accuracy": float(right[phase, rows & (labels < count)].mean())
        for phase, count in enumerate(known)
    }
    exemplars, state_bytes = read_array("carried.npy").max(axis=0).tolist()
    result: Result = {
        "accuracy": fmean(each.values()),
        **each,
        "final_accuracy_on_first_classes": float(right[-1, rows & (labels < known[0])].mean()),
        "most_exemplars": exemplars,
        "largest_state_kb": state_bytes / 1000,
    }
    if rule := broken_rule(exemplars, state_bytes / 1000, answers):
        result["violation"] = rule
    return result


if __name__ == "__main__":
    report(judge)
