"""Simulate studies in which a photograph's class decides the treatments and the outcomes."""

import numpy as np
from preparing import SECRET, halves, save, shuffled_cifar10

TRAINING, CLASSES, STUDIES = 4000, 10, 9
NOISE = 3.0
CONFOUNDING, OTHER_CAUSES = 1.0, 0.5  # the spreads of the two parts of an untreated mean


def standardized(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(axis=0)) / values.std(axis=0)


def uncorrelated() -> np.ndarray:
    """Standardized values for each class and study, with no correlation between studies.

    All pairs of classes are then equally far apart, so a confusion costs the same in every draw.
    """
    left, _, right = np.linalg.svd(standardized(SECRET.normal(size=(CLASSES, STUDIES))), False)
    return standardized(left @ right)


if __name__ == "__main__":
    images, classes = shuffled_cifar10()
    levels = np.linspace(0.25, 0.75, CLASSES)
    chances = np.stack([SECRET.permutation(levels) for _ in range(STUDIES)], axis=1)
    untreated = CONFOUNDING * SECRET.choice([-1, 1], STUDIES) * standardized(chances)
    untreated += OTHER_CAUSES * uncorrelated() + SECRET.normal(size=STUDIES)
    effects = (uncorrelated() + SECRET.normal(size=STUDIES))[classes]
    treated = SECRET.random(effects.shape) < chances[classes]
    outcomes = untreated[classes] + treated * effects + NOISE * SECRET.normal(size=effects.shape)
    save(
        "train",
        images=images[:TRAINING],
        treated=treated[:TRAINING].astype(np.float32),
        outcomes=outcomes[:TRAINING].astype(np.float32),
    )
    save("held_out", images=images[TRAINING:])
    save("truth", effects=effects[TRAINING:], split=halves(len(classes) - TRAINING))
