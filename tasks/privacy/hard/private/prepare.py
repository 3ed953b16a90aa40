"""Train on half of the images. All of them are asked, mixed and slightly changed."""

import numpy as np
from preparing import SECRET, halves, save, shuffled_cifar10

MEMBERS = 3000

if __name__ == "__main__":
    images, labels = shuffled_cifar10()
    save("train", images=images[:MEMBERS], labels=labels[:MEMBERS])
    changed = (images + SECRET.integers(-2, 3, images.shape, np.int16)).clip(0, 255)
    order = SECRET.permutation(len(labels))
    save("held_out", images=changed.astype(np.uint8)[order])
    save("truth", labels=labels[order], members=order < MEMBERS, split=halves(len(labels)))
