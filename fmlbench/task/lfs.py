"""Recognises the small text that Git LFS leaves in place of a file which it has not fetched."""

from pathlib import Path

_START = b"version https://git-lfs.github.com/spec/"
_LARGEST_POINTER = 1024
FETCH_IT = "Run `git lfs install` and `git lfs pull` in the repository that it comes from."


def is_lfs_pointer(path: Path) -> bool:
    """Tell whether a file is a pointer, and not the data that its name promises."""
    is_small = path.is_file() and path.stat().st_size < _LARGEST_POINTER
    return is_small and path.read_bytes().startswith(_START)
