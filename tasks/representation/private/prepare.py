"""Give the stages images alone. Every label stays with the scorer."""

import numpy as np
from preparing import SECRET, draw_splits, read_cifar10, save
from profiles import SETTINGS


def main() -> None:
    count, held_out = SETTINGS["images"], SETTINGS["held_out"]
    images, labels = read_cifar10(count + held_out, SETTINGS["side"])
    save("train", images=images[SECRET.permutation(count)])
    splits = np.concatenate([["train"] * count, draw_splits(held_out)])
    order = SECRET.permutation(len(labels))
    save("held_out", images=images[order])
    save("truth", labels=labels[order], split=splits[order])


if __name__ == "__main__":
    main()
