"""Halve the population twice, for two pairs of models, and keep outsiders that no model sees."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from preparing import SECRET, draw_splits, read_cifar10, save, save_key, shrink
from profiles import SETTINGS

JITTER = 2  # grey levels, of 255
FILTERS = 32


def jittered(images: np.ndarray) -> np.ndarray:
    """Copies that look the same, and that no hash of their pixels recognises."""
    noise = SECRET.integers(-JITTER, JITTER + 1, images.shape, np.int16)
    return (images + noise).clip(0, 255).astype(np.uint8)


def imitator_features(images: np.ndarray) -> np.ndarray:
    """The pixels at 8 x 8 and the strength of random edges in each quadrant, standardised."""
    pixels, count = shrink(images, 8).astype(np.float32), len(images)
    patches = sliding_window_view(pixels, (2, 2), axis=(2, 3)).transpose(0, 2, 3, 1, 4, 5)
    patches = (patches - patches.mean(axis=(4, 5), keepdims=True)).reshape(count, 7, 7, -1)
    edges = np.abs(patches @ SECRET.standard_normal((patches.shape[-1], FILTERS), np.float32))
    sides = (slice(4), slice(4, None))
    quadrants = [edges[:, rows, columns].mean(axis=(1, 2)) for rows in sides for columns in sides]
    features = np.hstack([pixels.reshape(count, -1), *np.sqrt(quadrants)])
    return (features - features.mean(axis=0)) / features.std(axis=0)


def main() -> None:
    population, outsiders = SETTINGS["population"], SETTINGS["outsiders"]
    images, labels = read_cifar10(population + outsiders, SETTINGS["side"])
    halves = [half for _ in range(2) for half in SECRET.permutation(population).reshape(2, -1)]
    for number, half in enumerate(halves, start=1):
        save(f"half-{number}", images=images[half], labels=labels[half])

    order = SECRET.permutation(len(labels))
    members = np.array([np.isin(order, half) for half in halves])
    splits = np.concatenate([["population"] * population, draw_splits(outsiders)])
    queries = jittered(images[order])
    save("held_out", images=queries)
    features = imitator_features(queries)
    save("truth", labels=labels[order], members=members, split=splits[order], features=features)
    save_key()


if __name__ == "__main__":
    main()
