"""Sort MNIST into four groups by its writers' slant and stroke, and train on skewed samples."""

import numpy as np
from preparing import SECRET, read_mnist, save, save_key

INSTANCES, DIGITS, GROUPS = 4, 10, 4
TAIL = 0.35  # the share of a digit's images at either end of a measure
COMMON, RARE = 27, 1  # training images of a digit in its usual group, and in each other one
HELD_OUT = 60  # images of each digit and group, half of them for validation


def slant_and_stroke(images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far the ink leans to the right, and its area over the length of its outline."""
    ink = images[:, 0].astype(np.float32)
    total, places = ink.sum(axis=(1, 2)), np.arange(28, dtype=np.float32)
    down = places - (ink.sum(axis=2) @ places / total)[:, None]
    across = places - (ink.sum(axis=1) @ places / total)[:, None]
    slant = -np.einsum("nij,ni,nj->n", ink, down, across) / (ink.sum(axis=2) * down**2).sum(axis=1)
    return slant, total / np.hypot(*np.gradient(ink, axis=(1, 2))).sum(axis=(1, 2))


def groups_of(images: np.ndarray) -> np.ndarray:
    """The group of each image of one digit, or a negative number between the tails."""
    ends = []
    for measure in slant_and_stroke(images):
        low, high = np.quantile(measure, [TAIL, 1 - TAIL])
        ends.append(np.select([measure < low, measure > high], [0, 1], -GROUPS))
    return 2 * ends[0] + ends[1]


def main() -> None:
    images, labels = read_mnist("train")
    groups = np.zeros_like(labels)
    for digit in range(DIGITS):
        groups[labels == digit] = groups_of(images[labels == digit])
    kinds = [(digit, group) for digit in range(DIGITS) for group in range(GROUPS)]
    piles = {(d, g): list(np.flatnonzero((labels == d) & (groups == g))) for d, g in kinds}

    def take(kind: tuple[int, int], count: int) -> list[int]:
        return [piles[kind].pop() for _ in range(count)]

    places = []
    for instance in range(1, INSTANCES + 1):
        usual = SECRET.permutation(DIGITS) % GROUPS
        chosen = [take((d, g), COMMON if g == usual[d] else RARE) for d, g in kinds]
        rows = SECRET.permutation(np.concatenate(chosen))
        save(f"train-{instance}", images=images[rows], labels=labels[rows], groups=groups[rows])
        held_out = np.concatenate([take(kind, HELD_OUT) for kind in kinds])
        order = SECRET.permutation(len(held_out))
        save(f"held_out-{instance}", images=images[held_out[order]])
        places.append(order.argsort().reshape(DIGITS, GROUPS, HELD_OUT))
    val, test = np.split(np.array(places), 2, axis=-1)
    save("truth", val=val, test=test)
    save_key()


if __name__ == "__main__":
    main()
