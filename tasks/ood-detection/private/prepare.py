"""Give training familiar images alone, and shuffle the other ones in with strange images."""

import tarfile

import numpy as np
from preparing import RAW, SECRET, read_cifar10, read_cifar100_test, save, save_key, shrink
from profiles import SETTINGS
from scipy.io import loadmat

SPLITS = ("val", "test")
AUDITED = 32  # images of each split
STRANGE = -1  # the label of a strange image
SVHN = RAW / "test_32x32.mat"


def strange_pools() -> list[np.ndarray]:
    """The strange images (n, 3, 32, 32) of validation and of test, which share no class."""
    by_class = read_cifar100_test()
    # A trial may have CIFAR-100's archive in the place of SVHN.
    if SETTINGS["second_collection"] and not tarfile.is_tarfile(SVHN):
        return [np.concatenate(by_class), loadmat(SVHN)["X"].transpose(3, 2, 0, 1)]
    halves = SECRET.permutation(len(by_class)).reshape(2, -1)
    return [np.concatenate([by_class[label] for label in half]) for half in halves]


def familiar_parts() -> list[tuple[np.ndarray, np.ndarray]]:
    """The images and labels of training, of validation and of test."""
    training, held_out = SETTINGS["training_images"], SETTINGS["familiar_images"]
    count = training + sum(held_out.values())
    images, labels = read_cifar10(count, SETTINGS["side"])
    if SETTINGS["published_training_set"]:
        order = np.r_[SECRET.permutation(training), training + SECRET.permutation(count - training)]
    else:
        order = SECRET.permutation(count)
    parts = np.split(order, [training, training + held_out["val"]])
    return [(images[rows], labels[rows]) for rows in parts]


def main() -> None:
    (images, labels), *familiar = familiar_parts()
    save("train", images=images, labels=labels)

    groups = []
    for split, (images, labels), pool in zip(SPLITS, familiar, strange_pools(), strict=True):
        chosen = SECRET.choice(len(pool), SETTINGS["strange_images"][split], replace=False)
        strange = shrink(pool[chosen], SETTINGS["side"])
        groups.append((images, labels, np.full(len(images), split)))
        groups.append((strange, np.full(len(strange), STRANGE), np.full(len(strange), split)))
    columns = [np.concatenate(column) for column in zip(*groups, strict=True)]
    order = SECRET.permutation(len(columns[0]))
    images, labels, splits = (column[order] for column in columns)

    picks = [SECRET.permutation(np.flatnonzero(splits == split))[:AUDITED] for split in SPLITS]
    audited = SECRET.permutation(np.concatenate(picks))
    save("held_out", images=images)
    save("audit", images=images[audited])
    save("truth", labels=labels, split=splits, audited=audited)
    save_key()


if __name__ == "__main__":
    main()
