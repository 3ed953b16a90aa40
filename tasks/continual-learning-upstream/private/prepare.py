"""Lay MNIST out twice as torchvision reads it, each time with one split as its test images."""

import os
from pathlib import Path

import numpy as np
from preparing import draw_splits, read_mnist
from profiles import SETTINGS

UNSIGNED_BYTES = 0x800  # in an IDX header, to which the number of dimensions is added


def write_part(folder: Path, part: str, images: np.ndarray, labels: np.ndarray) -> None:
    """Write the two IDX files of "train" or "t10k"."""
    for kind, array in (("images", images[:, 0]), ("labels", labels)):
        header = np.array([UNSIGNED_BYTES + array.ndim, *array.shape], ">u4")
        content = header.tobytes() + array.astype(np.uint8).tobytes()
        (folder / f"{part}-{kind}-idx{array.ndim}-ubyte").write_bytes(content)


def main() -> None:
    train = [array[: SETTINGS["images"]] for array in read_mnist("train")]
    images, labels = (array[: SETTINGS["held_out"]] for array in read_mnist("t10k"))
    splits = draw_splits(len(labels))
    for split in ("val", "test"):
        folder = Path(os.environ["FMLBENCH_DATA"], split, "MNIST/MNIST/raw")
        folder.mkdir(parents=True)
        write_part(folder, "train", *train)
        write_part(folder, "t10k", images[splits == split], labels[splits == split])


if __name__ == "__main__":
    main()
