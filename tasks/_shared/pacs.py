"""Reads PACS, for the tasks that use it."""

import tarfile
from collections import Counter
from pathlib import PurePosixPath

import numpy as np
from PIL import Image
from preparing import RAW, SECRET

STYLES = ("art_painting", "cartoon", "photo", "sketch")
CLASSES = ("dog", "elephant", "giraffe", "guitar", "horse", "house", "person")
MOST_OF_A_KIND = 150  # images of one class in one style


def read_pacs() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The images (n, 3, 32, 32), their classes and their styles, shuffled."""
    rows, taken = [], Counter[tuple[str, ...]]()
    with tarfile.open(RAW / "pacs.tar") as archive:
        for member in sorted(archive, key=lambda member: member.name):
            kind = PurePosixPath(member.name).parent.parts[-2:]
            if member.name.endswith((".jpg", ".png")) and taken[kind] < MOST_OF_A_KIND:
                taken[kind] += 1
                picture = Image.open(archive.extractfile(member)).convert("RGB")
                pixels = np.asarray(picture.resize((32, 32), Image.Resampling.BILINEAR))
                rows.append(
                    (pixels.transpose(2, 0, 1), CLASSES.index(kind[1]), STYLES.index(kind[0]))
                )
    order = SECRET.permutation(len(rows))
    images, labels, styles = (np.array(column)[order] for column in zip(*rows, strict=True))
    return images, labels, styles
