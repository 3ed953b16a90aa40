"""Train on samples of PACS in which each class is common in two styles and rare in the others."""

from itertools import combinations

import numpy as np
from pacs import CLASSES, STYLES, read_pacs
from preparing import SECRET, halves, save, save_key

TRAINING_PART = 3  # one in so many images of a cell is for training, and is never scored
RARE = 4  # training images of a class in a style in which it is rare


def draw_skew() -> np.ndarray:
    """Whether each cell is common. Every pair of styles is the usual one of some class."""
    pairs = SECRET.permutation(list(combinations(range(len(STYLES)), 2)))
    usual = pairs[SECRET.permutation(len(CLASSES)) % len(pairs)]
    return np.array([style in pair for pair in usual for style in range(len(STYLES))])


def main() -> None:
    images, labels, styles = read_pacs()
    cells = labels * len(STYLES) + styles
    piles = [np.flatnonzero(cells == cell) for cell in np.unique(cells)]
    pools = [pile[: len(pile) // TRAINING_PART] for pile in piles]

    # With each skew comes its opposite, so that every cell is rare for two of the four models.
    first, second = draw_skew(), draw_skew()
    for number, skew in enumerate([first, ~first, second, ~second], start=1):
        chosen = [
            pool if common else SECRET.choice(pool, RARE, replace=False)
            for pool, common in zip(pools, skew, strict=True)
        ]
        rows = SECRET.permutation(np.concatenate(chosen))
        save(f"train-{number}", images=images[rows], labels=labels[rows], groups=styles[rows])

    rest = [pile[len(pool) :] for pile, pool in zip(piles, pools, strict=True)]
    split = np.concatenate([halves(len(rows)) for rows in rest])
    order = SECRET.permutation(len(split))
    held_out = np.concatenate(rest)[order]
    save("held_out", images=images[held_out])
    save("truth", labels=labels[held_out], cells=cells[held_out], split=split[order])
    save_key()


if __name__ == "__main__":
    main()
