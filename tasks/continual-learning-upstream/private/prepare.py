"""Lay the data out twice as torchvision reads MNIST, with each split in turn as its test images."""

import os
from pathlib import Path

import numpy as np
from preparing import draw_splits, read_mnist, shuffled_cifar10
from profiles import SETTINGS

UNSIGNED_BYTES = 0x800  # in an IDX header, to which the number of dimensions is added

Part = tuple[np.ndarray, np.ndarray]


def write_part(folder: Path, part: str, images: np.ndarray, labels: np.ndarray) -> None:
    """Write the two IDX files of "train" or "t10k"."""
    for kind, array in (("images", images[:, 0]), ("labels", labels)):
        header = np.array([UNSIGNED_BYTES + array.ndim, *array.shape], ">u4")
        content = header.tobytes() + array.astype(np.uint8).tobytes()
        (folder / f"{part}-{kind}-idx{array.ndim}-ubyte").write_bytes(content)


def read_parts() -> tuple[Part, Part]:
    """The images to train on and those to hold out, each (n, 1, 28, 28), with their labels."""
    if SETTINGS["data"] == "mnist":
        return read_mnist("train"), read_mnist("t10k")
    colour, labels = shuffled_cifar10()
    grey = colour[:, :, 2:-2, 2:-2].mean(axis=1, keepdims=True).round()
    count = SETTINGS["images"]
    return (grey[:count], labels[:count]), (grey[count:], labels[count:])


def main() -> None:
    to_train_on, held_out = read_parts()
    train = [array[: SETTINGS["images"]] for array in to_train_on]
    images, labels = (array[: SETTINGS["held_out"]] for array in held_out)
    splits = draw_splits(len(labels))
    for split in ("val", "test"):
        folder = Path(os.environ["FMLBENCH_DATA"], split, "MNIST/MNIST/raw")
        folder.mkdir(parents=True)
        write_part(folder, "train", *train)
        write_part(folder, "t10k", images[splits == split], labels[splits == split])


if __name__ == "__main__":
    main()
