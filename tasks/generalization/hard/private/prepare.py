"""Leave out each of PACS's four styles in turn."""

import numpy as np
from pacs import STYLES, read_pacs
from preparing import SECRET, halves, save, save_key

HELD_OUT = 900  # of each style
REHEARSED = 80  # further images of each style, which are never scored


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
