"""Cut photographs and handwritten characters into two streams of five contexts."""

import numpy as np
from omniglot import read_characters
from preparing import SECRET, halves, save, shuffled_cifar10

CONTEXTS = 5
TRAINING_PHOTOS = 3000
CHARACTERS, TRAINING_DRAWINGS = 200, 6


def photos() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The images, their labels, and which of them are for training."""
    images, labels = shuffled_cifar10()
    return images, SECRET.permutation(10)[labels], np.arange(len(labels)) < TRAINING_PHOTOS


def characters() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    # Latin is left out, since Greek has some of its letters.
    drawn = [each for (alphabet, _), each in read_characters(32).items() if alphabet != "Latin"]
    drawings = SECRET.permutation(drawn)[:CHARACTERS, SECRET.permutation(20)]
    order = SECRET.permutation(CHARACTERS * 20)
    return np.concatenate(drawings)[order], order // 20, order % 20 < TRAINING_DRAWINGS


def main() -> None:
    truth: dict[str, np.ndarray] = {}
    for stream, (images, labels, training) in {
        "photos": photos(),
        "characters": characters(),
    }.items():
        for number, classes in enumerate(np.split(np.unique(labels), CONTEXTS), start=1):
            rows = training & np.isin(labels, classes)
            save(f"{stream}-{number}", images=images[rows], labels=labels[rows])
        save(f"{stream}-held_out", images=images[~training])
        truth |= {stream: labels[~training], f"{stream}_split": halves((~training).sum())}
    save("truth", **truth)


if __name__ == "__main__":
    main()
