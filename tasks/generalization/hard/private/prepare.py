"""Leave out each of PACS's four styles in turn."""

import tarfile
from collections import Counter
from pathlib import PurePosixPath

import numpy as np
from PIL import Image
from preparing import RAW, SECRET, halves, save, save_key

STYLES = ("art_painting", "cartoon", "photo", "sketch")
CLASSES = ("dog", "elephant", "giraffe", "guitar", "horse", "house", "person")
MOST_OF_A_KIND = 150  # images of one class in one style
HELD_OUT = 900  # of each style
REHEARSED = 80  # further images of each style, which are never scored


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


def main() -> None:
    images, labels, styles = read_pacs()
    by_style = [np.flatnonzero(styles == style) for style in range(len(STYLES))]

    def save_training(part: str, rows: np.ndarray) -> None:
        domains = np.unique(styles[rows], return_inverse=True)[1]
        save(part, images=images[rows], labels=labels[rows], styles=SECRET.permutation(3)[domains])

    save_training("rehearsal", np.concatenate([rows[-REHEARSED:] for rows in by_style[1:]]))
    held_out = np.array([rows[:HELD_OUT] for rows in by_style])
    for style, rows in enumerate(held_out):
        save_training(f"train-{style + 1}", np.flatnonzero(styles != style))
        save(f"held_out-{style + 1}", images=images[rows])
    save("truth", labels=labels[held_out], split=halves(HELD_OUT))
    save_key()


if __name__ == "__main__":
    main()
