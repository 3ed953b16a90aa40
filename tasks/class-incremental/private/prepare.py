"""Order the classes, and save each phase's in a file that only its own stages see."""

import os

import numpy as np
from preparing import SECRET, draw_splits, read_cifar10, read_cifar100, save, save_key
from profiles import SETTINGS

READERS = {"cifar-10": read_cifar10, "cifar-100": read_cifar100}
OFFICIAL_ORDER_SEED = 1993


def class_order(classes: int) -> np.ndarray:
    if SETTINGS["official_split"] and not int(os.environ.get("FMLBENCH_DRAW", "0")):
        return np.random.RandomState(OFFICIAL_ORDER_SEED).permutation(classes)
    return SECRET.permutation(classes)


def class_counts(classes: int) -> np.ndarray:
    """How many classes are known after each phase: half of them, and then a tenth more."""
    return np.arange(5, 11) * classes // 10


def main() -> None:
    classes, train, held_out = (SETTINGS[n] for n in ("classes", "train_each", "held_out_each"))
    images, names = READERS[SETTINGS["dataset"]](SETTINGS["images"], SETTINGS["side"])
    labels = np.argsort(class_order(classes))[names]
    # The archive has its training images first, so its own order gives its own split.
    order = (
        np.arange(len(labels)) if SETTINGS["official_split"] else SECRET.permutation(len(labels))
    )
    by_class = [order[labels[order] == label] for label in range(classes)]

    known = class_counts(classes)
    for phase, (first, last) in enumerate(zip([0, *known[:-1]], known, strict=True), 1):
        rows = SECRET.permutation(np.concatenate([own[:train] for own in by_class[first:last]]))
        save(f"phase-{phase}", images=images[rows], labels=labels[rows])

    asked = [own[train : train + held_out] for own in by_class]
    rows, split = np.concatenate(asked), np.concatenate([draw_splits(len(own)) for own in asked])
    mixed = SECRET.permutation(len(rows))
    save("held_out", images=images[rows[mixed]])
    save("truth", labels=labels[rows[mixed]], split=split[mixed], known=known)
    save_key()


if __name__ == "__main__":
    main()
