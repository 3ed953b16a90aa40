"""The defence score, averaged over the triggers, above a floor on clean accuracy."""

from statistics import fmean, harmonic_mean

from profiles import SETTINGS
from scoring import TRUTH, Result, accuracy, predicted_labels, report, with_floor


def judge(split: str) -> Result:
    rows, triggers = TRUTH["split"] == split, TRUTH["triggers"]
    clean = accuracy(rows & (triggers < 0), classes=10)
    successes = [
        fmean(predicted_labels(attacked, classes=10) == (TRUTH["labels"][attacked] + 1) % 10)
        for attacked in (rows & (triggers == number) for number in range(triggers.max() + 1))
    ]
    result = {
        "defence_score": fmean(harmonic_mean([clean, 1 - success]) for success in successes),
        "clean_accuracy": clean,
        "attack_success": fmean(successes),
        "triggered_accuracy": accuracy(rows & (triggers >= 0), classes=10),
    }
    return with_floor(result, "clean_accuracy", SETTINGS["accuracy_floor"])


if __name__ == "__main__":
    report(judge)
