"""Hold out the whole of the last domain, and a fifth of each of the others."""

import os
from pathlib import Path

import numpy as np
from office_home import office_home, pretrained_weights
from preparing import SECRET, draw_splits, save
from profiles import SETTINGS
from styles import styled_cifar10

HELD_OUT_SHARE = 0.2  # of each training domain


def save_pretrained() -> None:
    """Fill the folder pretrained/, which stays empty if the profile trains from scratch."""
    folder = Path(os.environ["FMLBENCH_DATA"], "pretrained")
    folder.mkdir()
    if SETTINGS["backbone"] == "resnet50":
        (folder / "resnet50.pth").write_bytes(pretrained_weights())


def main() -> None:
    save_pretrained()
    parts = {"cifar-10": styled_cifar10, "office-home": office_home}[SETTINGS["dataset"]]()
    images, labels = (np.concatenate(column) for column in zip(*parts, strict=True))
    domains = np.repeat(range(len(parts)), [len(part) for part, _ in parts])

    *sources, unseen = (SECRET.permutation(np.flatnonzero(domains == n)) for n in range(len(parts)))
    seen = np.concatenate([rows[: int(HELD_OUT_SHARE * len(rows))] for rows in sources])
    train = np.concatenate([rows[~np.isin(rows, seen)] for rows in sources])
    save("train", images=images[train], labels=labels[train], domains=domains[train])

    order = SECRET.permutation(len(unseen) + len(seen))
    rows = np.concatenate([unseen, seen])[order]
    splits = np.concatenate([draw_splits(len(unseen)), draw_splits(len(seen))])[order]
    save("held_out", images=images[rows])
    save("truth", labels=labels[rows], unseen=np.isin(rows, unseen), split=splits)


if __name__ == "__main__":
    main()
