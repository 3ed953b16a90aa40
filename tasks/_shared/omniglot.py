"""Reads Omniglot's two small archives."""

import zipfile
from collections import defaultdict

import numpy as np
from PIL import Image, ImageOps
from preparing import RAW


def read_characters(side: int) -> dict[tuple[str, str], np.ndarray]:
    """The drawings (20, 1, side, side), bright on black, by alphabet and character."""
    characters: dict[tuple[str, str], dict[str, np.ndarray]] = defaultdict(dict)
    for number in (1, 2):
        with zipfile.ZipFile(RAW / f"images_background_small{number}.zip") as archive:
            for name in sorted(name for name in archive.namelist() if name.endswith(".png")):
                _, alphabet, character, drawing = name.split("/")
                with archive.open(name) as file:
                    ink = ImageOps.invert(Image.open(file).convert("L"))
                small = ink.resize((side, side), Image.Resampling.BILINEAR)
                characters[alphabet, character][drawing] = np.asarray(small)[None]
    return {name: np.stack(list(drawings.values())) for name, drawings in characters.items()}
