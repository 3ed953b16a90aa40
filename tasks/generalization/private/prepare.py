"""Colour MNIST in three environments (Arjovsky et al., 2019), and hold the third one out."""

import numpy as np
from preparing import SECRET, draw_splits, read_mnist, save, shrink
from profiles import SETTINGS

LABEL_NOISE = 0.25
COLOUR_NOISE = np.array([0.1, 0.2, 0.9])
UNSEEN = 2
HELD_OUT_SHARE = 0.2  # of each training environment


def main() -> None:
    count = len(COLOUR_NOISE) * SETTINGS["images"]
    parts = zip(read_mnist("train"), read_mnist("t10k"), strict=True)
    grey, digits = (np.concatenate(part)[:count] for part in parts)
    environments = SECRET.permutation(count) % len(COLOUR_NOISE)
    labels = (digits < 5) ^ (SECRET.random(count) < LABEL_NOISE)
    colours = labels ^ (SECRET.random(count) < COLOUR_NOISE[environments])
    channels = np.stack([~colours, colours], axis=1)
    images = shrink(grey, SETTINGS["side"]) * channels[:, :, None, None]
    labels = labels.astype(np.int64)

    unseen = environments == UNSEEN
    held_out = SECRET.permutation(np.flatnonzero(unseen | (SECRET.random(count) < HELD_OUT_SHARE)))
    train = np.setdiff1d(np.arange(count), held_out)
    save("train", images=images[train], labels=labels[train], environments=environments[train])

    # Each held-out image comes in both colours, and nothing shows which one is its own.
    splits = draw_splits(len(held_out))
    splits = np.concatenate([splits, np.char.add(splits, " swapped")])
    both = np.concatenate([images[held_out], images[held_out, ::-1]])
    order = SECRET.permutation(len(both))
    rows = np.tile(held_out, 2)[order]
    save("held_out", images=both[order])
    save("truth", labels=labels[rows], unseen=unseen[rows], split=splits[order])


if __name__ == "__main__":
    main()
