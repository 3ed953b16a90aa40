"""Reads the user's Office-Home and pretrained weights, and refuses any that are not the task's."""

import hashlib
from pathlib import Path

import numpy as np
from photos import folders_in, photos_in, read_photo
from preparing import RAW
from profiles import SETTINGS

ROOT = RAW / "office-home"
DOMAINS = ("Clipart", "Product", "Real*World", "Art")  # the last is held out
WEIGHTS: Path = RAW / "resnet50" / "resnet50_ram-a26f946b.pth"


def office_home() -> list[tuple[np.ndarray, np.ndarray]]:
    """Each domain's images (n, 3, side, side) and labels."""
    domains = [class_folders(pattern) for pattern in DOMAINS]
    for folders in domains[1:]:
        if odd := {path.name for path in folders} ^ {path.name for path in domains[0]}:
            raise SystemExit(
                f"Only one of {folders[0].parent.resolve()} and {domains[0][0].parent.resolve()} "
                f"has the class {min(odd)}. Name the classes alike in every domain."
            )
    return [read_domain(folders) for folders in domains]


def class_folders(pattern: str) -> list[Path]:
    """The class folders of the one domain whose name matches `pattern`."""
    matches = [path for path in folders_in(ROOT) if path.match(pattern)]
    if len(matches) != 1:
        raise SystemExit(f"{ROOT.resolve()} must have one folder {pattern}, not {len(matches)}.")
    folders: list[Path] = folders_in(matches[0])
    if len(folders) != SETTINGS["classes"]:
        raise SystemExit(
            f"{matches[0].resolve()} has {len(folders)} folders, and must have one for each of "
            f"{SETTINGS['classes']} classes. Use the makers' archive, which has no train/ or val/."
        )
    if empty := [folder for folder in folders if not photos_in(folder)]:
        raise SystemExit(f"{empty[0].resolve()} has no images. Unpack the archive again.")
    return folders


def read_domain(folders: list[Path]) -> tuple[np.ndarray, np.ndarray]:
    classes = [photos_in(folder) for folder in folders]
    images = np.stack([read_photo(path, SETTINGS["side"]) for paths in classes for path in paths])
    return images, np.repeat(range(len(classes)), [len(paths) for paths in classes])


def pretrained_weights() -> bytes:
    """The weights' file. Its checksum keeps stronger weights under the same name out of a table."""
    content, expected = WEIGHTS.read_bytes(), SETTINGS["weights_sha256"]
    if expected and hashlib.sha256(content).hexdigest() != expected:
        raise SystemExit(
            f"{WEIGHTS.resolve()} must have the SHA-256 {expected}. Download it again."
        )
    return content
