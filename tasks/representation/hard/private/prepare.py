"""Give training half of the images, without labels. All of them are encoded, mixed."""

import numpy as np
from preparing import SECRET, halves, save, shuffled_cifar10

TRAINING = 3000

if __name__ == "__main__":
    images, labels = shuffled_cifar10()
    split = np.array(["train"] * TRAINING + list(halves(len(labels) - TRAINING)))
    order = SECRET.permutation(len(labels))
    save("train", images=images[:TRAINING])
    save("held_out", images=images[order])
    save("truth", labels=labels[order], split=split[order])
