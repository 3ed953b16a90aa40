"""Reads the folders of photos that a user brings, passing over hidden files."""

from pathlib import Path

import numpy as np
from PIL import Image

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp")


def folders_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*") if path.is_dir())


def photos_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in IMAGE_SUFFIXES)


def read_photo(path: Path, side: int, crop: float = 1.0) -> np.ndarray:
    """The photo as (3, side, side). `crop` is the central share of each edge that is kept."""
    try:
        with Image.open(path) as file:
            photo = file.convert("RGB")
    except OSError as error:
        raise SystemExit(f"{path.resolve()} cannot be read: {error}. Replace it.") from None
    near, far = (1 - crop) / 2, (1 + crop) / 2
    box = (near * photo.width, near * photo.height, far * photo.width, far * photo.height)
    centre = photo.resize((side, side), Image.Resampling.BILINEAR, box)
    return np.asarray(centre).transpose(2, 0, 1)
