"""Deal the images to training, validation and test. Every label stays with the scorer."""

import numpy as np
from preparing import SECRET, draw_splits, read_cifar10, read_cifar100, save
from profiles import SETTINGS

READERS = {10: read_cifar10, 100: read_cifar100}


def main() -> None:
    count, held_out = SETTINGS["images"], SETTINGS["held_out"]
    images, labels = READERS[SETTINGS["classes"]](count + held_out, SETTINGS["side"])
    order = SECRET.permutation(len(labels))
    images, labels = images[order], labels[order]
    splits = SECRET.permutation(np.concatenate([["train"] * count, draw_splits(held_out)]))
    save("train", images=images[splits == "train"])
    save("held_out", images=images)
    save("truth", labels=labels, split=splits)


if __name__ == "__main__":
    main()
