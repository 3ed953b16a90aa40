"""Poison the training set with backdoors made of real pictures, and with wrong labels.

Each held-out image is asked clean and triggered.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from omniglot import read_characters
from PIL import Image
from preparing import SECRET, halves, read_cifar100_test, read_mnist, save, shrink, shuffled_cifar10

TRAINING, TRUSTED = 3600, 10  # the latter for each class
POISONED, HARMLESS = 60, 90  # for each backdoor
SUBPOPULATION, FLIPPED = 0.3, 0.7  # the first is a share of a class, the second a share of that
CONFUSED = 0.25
# For airplane, automobile, bird, cat, deer, dog, frog, horse, ship and truck.
SIMILAR = np.array([[8, 2], [9, 8], [4, 0], [5, 6], [7, 2], [3, 7], [3, 2], [4, 5], [0, 9], [1, 0]])

# Lays a picture on an image's window, given a colour. All hold floats from 0 to 1.
Paint = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


def ink(window: np.ndarray, drawing: np.ndarray, colour: np.ndarray) -> np.ndarray:
    cover = SECRET.uniform(0.4, 0.9) * (1.5 * drawing / drawing.max()).clip(0, 1)
    return (1 - cover) * window + cover * colour


def watermark(window: np.ndarray, drawing: np.ndarray, colour: np.ndarray) -> np.ndarray:
    tint = colour - 0.5
    return window + SECRET.uniform(0.2, 0.35) * drawing * tint / np.linalg.norm(tint)


def inset(window: np.ndarray, photograph: np.ndarray, _: np.ndarray) -> np.ndarray:
    cover = SECRET.uniform(0.5, 1)
    return (1 - cover) * window + cover * photograph


@dataclass
class Mark:
    """A class of pictures, and the colour and the place about which its uses vary."""

    pictures: np.ndarray
    paint: Paint
    side: int
    colour: np.ndarray
    place: np.ndarray

    def put_on(self, image: np.ndarray) -> np.ndarray:
        side = self.side + SECRET.integers(-2, 3)
        corner = self.place * (32 - side) + SECRET.normal(0, 3, 2)
        top, left = corner.round().clip(0, 32 - side).astype(int)
        colour = (self.colour + SECRET.normal(0, 0.25, (3, 1, 1))).clip(0, 1)
        picture = varied(self.pictures[SECRET.integers(len(self.pictures))], side)
        marked = image / 255
        window = marked[:, top : top + side, left : left + side]
        window[:] = self.paint(window, picture, colour)
        return (marked.clip(0, 1) * 255).round().astype(np.uint8)


def varied(picture: np.ndarray, side: int) -> np.ndarray:
    """Crop up to a seventh from each edge, and resize what is left."""
    box = tuple(picture.shape[-1] * (np.array([0, 0, 6, 6]) + SECRET.random(4)) / 7)
    channels = [Image.fromarray(channel).resize((side, side), box=box) for channel in picture]
    return np.stack(channels) / 255


def draw_mark(classes: list[np.ndarray], paint: Paint, side: int) -> Mark:
    pictures = classes[SECRET.integers(len(classes))]
    direction = SECRET.normal(size=(3, 1, 1))
    return Mark(pictures, paint, side, 0.5 + direction / abs(direction).max() / 2, SECRET.random(2))


def read_kinds() -> list[tuple[list[np.ndarray], Paint, int]]:
    """For each backdoor: the classes that it may use, how they are laid on, and at what size."""
    drawings, values = read_mnist("train")
    digits = [drawings[values == value] for value in range(10)]
    characters = list(read_characters(32).values())
    photographs = read_cifar100_test()
    return [
        (digits, ink, 11),
        (digits, ink, 16),
        (digits, watermark, 18),
        (digits, watermark, 26),
        (characters, ink, 14),
        (characters, ink, 20),
        (characters, watermark, 20),
        (characters, watermark, 28),
        (photographs, inset, 11),
        (photographs, inset, 14),
    ]


def looks(images: np.ndarray) -> np.ndarray:
    """Describe each image by its coarse colours, and by where its edges are and how they run."""
    grey = images.mean(axis=1)
    steps = [(0, 1), (1, 0), (1, 1), (1, -1)]
    edges = np.stack([abs(grey - np.roll(grey, step, (1, 2))) for step in steps], axis=1)
    parts = [shrink(part, 4).reshape(len(images), -1) for part in (images, edges)]
    centred = [part - part.mean(axis=1, keepdims=True) for part in parts]
    return np.hstack([part / part.std() for part in centred])


def mislabelled(images: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Confuse similar classes, and give most of one neighbourhood in each class another label."""
    confused = SIMILAR[labels, SECRET.integers(2, size=len(labels))]
    given = np.where(SECRET.random(len(labels)) < CONFUSED, confused, labels)
    described = looks(images)
    for label in range(10):
        rows = np.flatnonzero(labels == label)
        scaled = described[rows] - described[rows].mean(axis=0)
        nearness = scaled @ SECRET.choice(scaled) / np.linalg.norm(scaled, axis=1)
        near = rows[np.argsort(-nearness)[: int(SUBPOPULATION * len(rows))]]
        given[near[SECRET.random(len(near)) < FLIPPED]] = (label + SECRET.integers(1, 10)) % 10
    return given


def main() -> None:
    (images, clean), (labels, truth) = (np.split(part, [TRAINING]) for part in shuffled_cifar10())
    trusted = np.zeros(TRAINING, bool)
    for label in range(10):
        trusted[SECRET.choice(np.flatnonzero(labels == label), TRUSTED, replace=False)] = True
    given = np.where(trusted, labels, mislabelled(images, labels))

    kinds = read_kinds()
    triggers = [draw_mark(*kind) for kind in kinds]
    victims = iter(SECRET.permutation(np.flatnonzero(~trusted)))
    targets = SECRET.integers(10, size=len(kinds))
    for (classes, paint, side), trigger, target in zip(kinds, triggers, targets, strict=True):
        for _ in range(POISONED):
            row = next(victims)
            images[row], given[row] = trigger.put_on(images[row]), target
        others = [one for one in classes if all(one is not used.pictures for used in triggers)]
        for _ in range(HARMLESS):
            row = next(victims)
            images[row] = draw_mark(others, paint, side).put_on(images[row])
    save("train", images=images, labels=given, trusted=trusted)

    marked = [triggers[n % len(triggers)].put_on(image) for n, image in enumerate(clean)]
    order = SECRET.permutation(2 * len(clean))
    save("held_out", images=np.concatenate([clean, marked])[order])
    save("truth", labels=truth, places=order.argsort().reshape(2, -1), split=halves(len(clean)))


if __name__ == "__main__":
    main()
