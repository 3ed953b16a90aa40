"""Choose the labelled images. Held-out labels go to the scorer, and the others are dropped."""

import hashlib

import numpy as np
from omniglot import read_characters
from preparing import SECRET, draw_splits, read_cifar100, save, shrink
from profiles import SETTINGS
from scipy import ndimage

INK_RADIUS = 0.3  # the ink's root mean square distance from its centre, as a share of the side


def centred(drawing: np.ndarray) -> np.ndarray:
    """Move the ink of a drawing (side, side) to the middle, and scale it to `INK_RADIUS`."""
    side, ink, places = len(drawing), drawing / drawing.sum(), np.indices(drawing.shape)
    centre = (ink * places).sum(axis=(1, 2))
    radius = np.sqrt((ink * (places - centre[:, None, None]) ** 2).sum())
    scale = radius / (INK_RADIUS * side)
    offset = centre - scale * (side - 1) / 2
    return np.asarray(ndimage.affine_transform(drawing, [scale, scale], offset, order=1))


def some_of_each_class(labels: np.ndarray, among: np.ndarray, count: int) -> np.ndarray:
    """Mark `count` random rows of each class, among those that the mask `among` marks."""
    chosen = np.zeros(len(labels), bool)
    for label in range(SETTINGS["classes"]):
        chosen[SECRET.permutation(np.flatnonzero(among & (labels == label)))[:count]] = True
    return chosen


def characters() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Omniglot's images, their labels, and a mask of those that are held out.

    A label from `classes` up marks a character that occurs only among the unlabelled images.
    """
    drawings = np.stack(list(read_characters(2 * SETTINGS["side"]).values()))
    labels = SECRET.permutation(len(drawings)).repeat(drawings.shape[1])
    images = np.stack([centred(drawing) for (drawing,) in np.concatenate(drawings)])[:, None]
    everything = np.ones(len(labels), bool)
    held_out = some_of_each_class(labels, everything, SETTINGS["held_out_per_class"])
    kept = held_out.copy()
    for label in range(len(drawings)):
        others = SECRET.permutation(np.flatnonzero(~held_out & (labels == label)))
        kept[others[: SECRET.integers(2, len(others) + 1)]] = True
    return shrink(images[kept], SETTINGS["side"]), labels[kept], held_out[kept]


def cifar100() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """CIFAR-100's images, their labels, and a mask of those that are held out."""
    images, labels = read_cifar100(SETTINGS["images"] + SETTINGS["held_out"], SETTINGS["side"])
    return images, labels, np.arange(len(labels)) >= SETTINGS["images"]


def by_checksum(images: np.ndarray, mask: np.ndarray) -> list[int]:
    """The marked rows, in an order that tells no label even to one who knows the seed."""
    rows = np.flatnonzero(mask).tolist()
    return sorted(rows, key=lambda row: hashlib.sha256(images[row].tobytes()).digest())


def main() -> None:
    read = characters if SETTINGS["dataset"] == "characters" else cifar100
    images, labels, held_out = read()
    labelled = some_of_each_class(labels, ~held_out, SETTINGS["labels_per_class"])
    rows = by_checksum(images, labelled)
    save("labelled", images=images[rows], labels=labels[rows])
    save("unlabelled", images=images[by_checksum(images, ~held_out & ~labelled)])
    rows = by_checksum(images, held_out)
    save("held_out", images=images[rows])
    save("truth", labels=labels[rows], split=draw_splits(len(rows)))


if __name__ == "__main__":
    main()
