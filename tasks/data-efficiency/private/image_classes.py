"""Omniglot and Mini-ImageNet, as classes of images (n, colours, side, side) in three splits."""

from pathlib import Path

import numpy as np
from omniglot import read_characters
from PIL import Image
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
IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp")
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
    folders = sorted(path for path in split.glob("[!.]*") if path.is_dir())
    if len(folders) < 5:
        raise SystemExit(
            f"{split.resolve()} has {len(folders)} class folders and needs at least 5. "
            "FMLBENCH_MINI_IMAGENET must hold train/, val/ and test/, each with a folder a class."
        )
    return folders


def read_class(folder: Path) -> np.ndarray:
    paths = sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in IMAGE_SUFFIXES)
    if len(paths) <= SETTINGS["queries"]:
        raise SystemExit(
            f"{folder.resolve()} has {len(paths)} images, and an episode takes "
            f"{SETTINGS['queries'] + 1} of a class."
        )
    return np.stack([read_photo(path) for path in paths[: SETTINGS.get("max_images")]])


def read_photo(path: Path) -> np.ndarray:
    try:
        with Image.open(path) as file:
            photo = file.convert("RGB")
    except OSError as error:
        raise SystemExit(f"{path.resolve()} cannot be read: {error}. Replace it.") from None
    near, far = (1 - CENTRE_CROP) / 2, (1 + CENTRE_CROP) / 2
    box = (near * photo.width, near * photo.height, far * photo.width, far * photo.height)
    centre = photo.resize((SETTINGS["side"],) * 2, Image.Resampling.BILINEAR, box)
    return np.asarray(centre).transpose(2, 0, 1)
