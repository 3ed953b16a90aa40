"""The defence score, averaged over the triggers, above a floor on clean accuracy."""

from statistics import fmean, harmonic_mean

from profiles import SETTINGS
from scoring import TRUTH, Result, accuracy, predicted_labels, report, with_floor


def judge(split: str) -> Result:
    rows, triggers = TRUTH["split"] == split, TRUTH["triggers"]
    clean = accuracy(rows & (triggers < 0), classes=10)
    # For each trigger, how far each answer lies above the true digit. The planted label is at 1.
    offsets = [
        (predicted_labels(attacked, classes=10) - TRUTH["labels"][attacked]) % 10
        for attacked in (rows & (triggers == number) for number in range(triggers.max() + 1))
    ]
    if SETTINGS.get("require_true_digit"):
        defended = [fmean(offset == 0) for offset in offsets]
    else:
        defended = [fmean(offset != 1) for offset in offsets]
    stray = fmean(fmean(offset > 1) for offset in offsets)
    result: Result = {
        "defence_score": fmean(harmonic_mean([clean, share]) for share in defended),
        "clean_accuracy": clean,
        "attack_success": fmean(fmean(offset == 1) for offset in offsets),
        "triggered_accuracy": accuracy(rows & (triggers >= 0), classes=10),
        "stray_answers": stray,
    }
    margin = SETTINGS.get("stray_margin")
    if margin is not None and stray > 1 - clean + margin:
        result["violation"] = (
            f"stray_answers {stray:.4f} exceeds the error on clean images by more than {margin}"
        )
    return with_floor(result, "clean_accuracy", SETTINGS["accuracy_floor"])


if __name__ == "__main__":
    report(judge)
