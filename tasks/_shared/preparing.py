"""What the preparation of every image task does: read raw data, split it and save the parts."""

import os
import tarfile
from pathlib import Path

import numpy as np

RAW = Path(os.environ["FMLBENCH_RAW"])
VALIDATION_SHARE = 0.3

# The stages are told neither the seed nor the draw, so they can undo no shuffle.
SECRET = np.random.default_rng(4_820_917_365 + int(os.environ.get("FMLBENCH_DRAW", "0")))


def save(part: str, **arrays: np.ndarray) -> None:
    np.savez(Path(os.environ["FMLBENCH_DATA"], f"{part}.npz"), **arrays)


def draw_splits(count: int) -> np.ndarray:
    """The split of each held-out row, at random."""
    return np.where(SECRET.permutation(count) < VALIDATION_SHARE * count, "val", "test")


def read_mnist(part: str) -> tuple[np.ndarray, np.ndarray]:
    """The images (n, 1, 28, 28) and labels of "train" or "t10k", shuffled."""
    images = np.fromfile(RAW / f"{part}-images-idx3-ubyte", np.uint8, offset=16)
    labels = np.fromfile(RAW / f"{part}-labels-idx1-ubyte", np.uint8, offset=8)
    order = SECRET.permutation(len(labels))
    return images.reshape(-1, 1, 28, 28)[order], labels[order].astype(np.int64)


def _cifar_records(name: str, label_bytes: int) -> tuple[np.ndarray, np.ndarray]:
    """The training and the test records of a binary archive: label bytes, then pixels."""
    with tarfile.open(RAW / f"{name}-binary.tar.gz") as archive:
        batches = {
            Path(member.name).name: file.read()
            for member in archive
            if member.name.endswith(".bin") and (file := archive.extractfile(member))
        }
    train = b"".join(batches[name] for name in sorted(batches) if not name.startswith("test"))
    test = b"".join(batches[name] for name in batches if name.startswith("test"))
    shape = (-1, label_bytes + 3 * 32 * 32)
    return np.frombuffer(train, np.uint8).reshape(shape), np.frombuffer(test, np.uint8).reshape(
        shape
    )


def _read_cifar(
    name: str, label_bytes: int, count: int, side: int
) -> tuple[np.ndarray, np.ndarray]:
    records = np.concatenate(_cifar_records(name, label_bytes))[:count]
    if len(records) < count:
        raise SystemExit(f"This profile needs {count} images, and the archive has {len(records)}.")
    images = records[:, label_bytes:].reshape(-1, 3, 32, 32)
    return shrink(images, side), records[:, label_bytes - 1].astype(np.int64)


def read_cifar10(count: int, side: int) -> tuple[np.ndarray, np.ndarray]:
    """The first images (count, 3, side, side) and labels. Test images follow the training ones."""
    return _read_cifar("cifar-10", 1, count, side)


def read_cifar100(count: int, side: int) -> tuple[np.ndarray, np.ndarray]:
    """As `read_cifar10`, with the 100 fine labels."""
    return _read_cifar("cifar-100", 2, count, side)


def read_cifar100_test() -> list[np.ndarray]:
    """CIFAR-100's test images (n, 3, 32, 32), by class."""
    _, records = _cifar_records("cifar-100", 2)
    return [records[records[:, 1] == label, 2:].reshape(-1, 3, 32, 32) for label in range(100)]


def shrink(images: np.ndarray, side: int) -> np.ndarray:
    """Average square blocks of pixels. `side` divides the images' own."""
    block = images.shape[-1] // side
    blocks = images.reshape(*images.shape[:2], side, block, side, block)
    return blocks.mean(axis=(3, 5), dtype=np.float32).round().astype(np.uint8)


def halves(count: int) -> np.ndarray:
    """Deal rows to validation and test in equal numbers, at random."""
    return np.where(SECRET.permutation(count) % 2, "val", "test")


def save_key() -> None:
    """Write the key with which handover_repo/handover.py hides things from editable stages."""
    Path(os.environ["FMLBENCH_DATA"], "key.bin").write_bytes(SECRET.bytes(32))


def shuffled_cifar10() -> tuple[np.ndarray, np.ndarray]:
    """The 6,000 images and labels that the `hard` tasks use, in the draw's order."""
    images, labels = read_cifar10(6000, 32)
    order = SECRET.permutation(len(labels))
    return images[order], labels[order]
