"""Omniglot and Mini-ImageNet, as classes of images (n, colours, side, side) in three splits."""

from pathlib import Path

import numpy as np
from omniglot import read_characters
from photos import folders_in, photos_in, read_photo
from preparing import RAW
from profiles import SETTINGS

Classes = dict[str, list[np.ndarray]]

# Greek and Latin share letter shapes, so they are in one split.
ALPHABETS = {
    "train": ("Greek", "Latin", "Korean"),
    "val": ("Balinese", "Early_Aramaic", "Tagalog"),
    "test": ("Japanese_(katakana)", "Sanskrit"),
}
MINI_IMAGENET = RAW / "mini-imagenet"
CENTRE_CROP = 1 / 1.15


def omniglot() -> Classes:
    """Each quarter turn of a character is a class of its own (Vinyals et al., 2016)."""
    characters = read_characters(SETTINGS["side"])
    return {
        split: [
            np.rot90(drawings, turns, axes=(2, 3))
            for (alphabet, _), drawings in characters.items()
            if alphabet in alphabets
            for turns in range(4)
        ]
        for split, alphabets in ALPHABETS.items()
    }


def mini_imagenet() -> Classes:
    folders = {split: class_folders(MINI_IMAGENET / split) for split in ("train", "val", "test")}
    names = [folder.name for each in folders.values() for folder in each]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise SystemExit(f"The class {repeated[0]} is in two splits. Keep it in one.")
    limit = SETTINGS.get("max_classes")
    return {split: [read_class(path) for path in each[:limit]] for split, each in folders.items()}


def class_folders(split: Path) -> list[Path]:
    folders: list[Path] = folders_in(split)
    if len(folders) < 5:
        raise SystemExit(
            f"{split.resolve()} has {len(folders)} class folders and needs at least 5. "
            "FMLBENCH_MINI_IMAGENET must hold train/, val/ and test/, each with a folder a class."
        )
    return folders


def read_class(folder: Path) -> np.ndarray:
    paths = photos_in(folder)
    if len(paths) <= SETTINGS["queries"]:
        raise SystemExit(
            f"{folder.resolve()} has {len(paths)} images, and an episode takes "
            f"{SETTINGS['queries'] + 1} of a class."
        )
    chosen = paths[: SETTINGS.get("max_images")]
    return np.stack([read_photo(path, SETTINGS["side"], CENTRE_CROP) for path in chosen])
