"""CIFAR-10 as four domains: photos, posters, faded prints and, held out, artworks.

Each style takes and returns images (n, 3, 32, 32) with values from 0 to 1.
"""

import numpy as np
from preparing import SECRET, shrink, shuffled_cifar10
from profiles import SETTINGS
from scipy.ndimage import gaussian_filter, gaussian_gradient_magnitude

LUMINANCE = np.array([0.299, 0.587, 0.114]).reshape(3, 1, 1)


def for_each(images: np.ndarray, low: float, high: float, channels: int = 1) -> np.ndarray:
    """A random number, or with three channels a random colour, for each image."""
    return SECRET.uniform(low, high, (len(images), channels, 1, 1))


def grey(images: np.ndarray) -> np.ndarray:
    return np.sum(images * LUMINANCE, axis=1, keepdims=True)


def stretched(images: np.ndarray) -> np.ndarray:
    """Each image over the whole range, but for its few most extreme pixels."""
    low, high = np.quantile(images, [0.03, 0.97], axis=(1, 2, 3), keepdims=True)
    return np.clip((images - low) / (high - low + 1e-6), 0, 1)


def outlines(images: np.ndarray) -> np.ndarray:
    return stretched(gaussian_gradient_magnitude(grey(images), 0.7, axes=(2, 3)))


def photo(images: np.ndarray) -> np.ndarray:
    return images


def poster(images: np.ndarray) -> np.ndarray:
    """A few flat, strong colours."""
    smooth = gaussian_filter(images, 0.7, axes=(2, 3))
    vivid = np.clip(grey(smooth) + 2 * (smooth - grey(smooth)), 0, 1)
    return np.round(4 * vivid) / 4


def faded(images: np.ndarray) -> np.ndarray:
    """Pale, tinted and grainy."""
    haze = for_each(images, 0.3, 0.5)
    pale = (1 - haze) * (images + grey(images)) / 2 + haze * for_each(images, 0.6, 1, channels=3)
    return pale + SECRET.normal(0, 0.03, images.shape)


def drawing(images: np.ndarray) -> np.ndarray:
    """Outlines and light shading, in pencil on paper or in chalk on a board."""
    marks = 0.3 * outlines(images) + 0.7 * (1 - stretched(grey(images)))
    return in_two_inks(1 - marks)


def screen_print(images: np.ndarray) -> np.ndarray:
    """Four tones between two inks."""
    return in_two_inks(np.round(3 * stretched(grey(images))) / 3)


def in_two_inks(tones: np.ndarray) -> np.ndarray:
    """Tones between a dark and a light ink, either of which may stand for the shadows."""
    dark, light = for_each(tones, 0, 0.4, channels=3), for_each(tones, 0.6, 1, channels=3)
    tones = np.where(for_each(tones, 0, 1) < 0.5, tones, 1 - tones)
    return dark + tones * (light - dark)


def tapestry(images: np.ndarray) -> np.ndarray:
    """Dyed in other colours, on a ribbed cloth."""
    dyes = SECRET.normal(0.3, 0.4, (len(images), 3, 3))
    dyed = stretched(np.einsum("nij,njyx->niyx", dyes, images - images.mean((2, 3), keepdims=True)))
    rows, columns = np.indices(images.shape[2:])
    angle, period = for_each(images, 0, np.pi), for_each(images, 5, 8)
    ribs = np.sin(2 * np.pi * (rows * np.cos(angle) + columns * np.sin(angle)) / period)
    return 0.1 + 0.8 * dyed + 0.06 * ribs


def artwork(images: np.ndarray) -> np.ndarray:
    """Three techniques, so that no single transformation undoes the shift."""
    parts = zip((drawing, screen_print, tapestry), np.array_split(images, 3), strict=True)
    return np.concatenate([technique(part) for technique, part in parts])


def styled_cifar10() -> list[tuple[np.ndarray, np.ndarray]]:
    """Each domain's images (n, 3, side, side) and labels. No picture is in two domains."""
    images, labels = shuffled_cifar10()
    shares = np.split(np.arange(len(labels)), SETTINGS["domain_images"] * np.arange(1, 4))
    return [
        (shrink(255 * style(images[rows] / 255).clip(0, 1), SETTINGS["side"]), labels[rows])
        for style, rows in zip((photo, poster, faded, artwork), shares, strict=True)
    ]
