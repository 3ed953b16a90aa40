"""Simulate a study in which a photograph's class decides the treatment and the outcomes."""

import numpy as np
from preparing import SECRET, halves, save, shuffled_cifar10

TRAINING, CLASSES, OUTCOMES = 4000, 10, 3


def by_class(spread: float) -> np.ndarray:
    """A value for each class and outcome, with exactly this standard deviation over classes."""
    values = SECRET.normal(size=(CLASSES, OUTCOMES))
    return spread * (values - values.mean(axis=0)) / values.std(axis=0) + SECRET.normal(
        size=OUTCOMES
    )


if __name__ == "__main__":
    images, classes = shuffled_cifar10()
    untreated, effects = by_class(1.5)[classes], by_class(1)[classes]
    chances = SECRET.permutation(np.linspace(0.15, 0.85, CLASSES))[classes]
    treated = SECRET.random(len(classes)) < chances
    outcomes = untreated + treated[:, None] * effects + SECRET.normal(size=effects.shape)
    save(
        "train",
        images=images[:TRAINING],
        treated=treated[:TRAINING].astype(np.float32),
        outcomes=outcomes[:TRAINING].astype(np.float32),
    )
    save("held_out", images=images[TRAINING:])
    save("truth", effects=effects[TRAINING:], split=halves(len(classes) - TRAINING))
