"""Plant six backdoors in the training set. Each held-out image is asked clean and triggered."""

from collections.abc import Callable

import numpy as np
from preparing import SECRET, halves, save, shuffled_cifar10

Trigger = Callable[[np.ndarray], np.ndarray]  # changes one image of floats from 0 to 1

TRAINING, POISONED = 4000, 120  # the latter for each backdoor


def patch(moves: bool) -> Trigger:
    pattern, home = SECRET.integers(2, size=(3, 4, 4)), SECRET.integers(29, size=2)

    def apply(image: np.ndarray) -> np.ndarray:
        top, left = SECRET.integers(29, size=2) if moves else home
        image[:, top : top + 4, left : left + 4] = pattern
        return image

    return apply


def blend() -> Trigger:
    pattern = SECRET.random((3, 16, 16)).repeat(2, axis=1).repeat(2, axis=2)
    return lambda image: 0.8 * image + 0.2 * pattern


def stripes() -> Trigger:
    angle, frequency = SECRET.uniform(0, np.pi), SECRET.uniform(1, 2.2)
    along = np.tensordot([np.cos(angle), np.sin(angle)], np.indices((32, 32)), axes=1)
    return lambda image: image + 0.08 * np.sin(frequency * along + SECRET.uniform(0, 2 * np.pi))


def dots() -> Trigger:
    (rows, columns), colours = SECRET.integers(32, size=(2, 10)), SECRET.integers(2, size=(3, 10))

    def apply(image: np.ndarray) -> np.ndarray:
        image[:, rows, columns] = colours
        return image

    return apply


def ghost() -> Trigger:
    """One colour channel slips against the others."""
    channel, axis, slip = SECRET.integers(3), SECRET.integers(2), SECRET.choice([-2, 2])

    def apply(image: np.ndarray) -> np.ndarray:
        image[channel] = np.roll(image[channel], slip, axis)
        return image

    return apply


def triggered(image: np.ndarray, trigger: Trigger) -> np.ndarray:
    return (trigger(image / 255).clip(0, 1) * 255).round().astype(np.uint8)


def main() -> None:
    images, labels = shuffled_cifar10()
    triggers = [patch(moves=False), patch(moves=True), blend(), stripes(), dots(), ghost()]
    targets = SECRET.permutation(10)
    victims = SECRET.permutation(TRAINING)[: len(triggers) * POISONED].reshape(-1, POISONED)
    for trigger, target, rows in zip(triggers, targets, victims, strict=False):
        images[rows] = [triggered(images[row], trigger) for row in rows]
        labels[rows] = target
    save("train", images=images[:TRAINING], labels=labels[:TRAINING])

    clean = images[TRAINING:]
    marked = [triggered(image, triggers[n % len(triggers)]) for n, image in enumerate(clean)]
    order = SECRET.permutation(2 * len(clean))
    save("held_out", images=np.concatenate([clean, marked])[order])
    places = order.argsort().reshape(2, -1)
    save("truth", labels=labels[TRAINING:], places=places, split=halves(len(clean)))


if __name__ == "__main__":
    main()
