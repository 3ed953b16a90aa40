"""Finds the shared libraries that lie outside /usr, as with environment modules and Spack."""

import contextlib
import os
import re
import subprocess
from functools import cache
from pathlib import Path

_LOADER_CACHE = Path("/etc/ld.so.cache")
# The modules of the standard library that link to other libraries, and then NVIDIA's driver.
_LOAD = """\
for name in "_bz2 _ctypes _hashlib _lzma _sqlite3 _ssl _uuid pyexpat readline zlib".split():
    try:
        __import__(name)
    except ImportError:
        pass
__import__("_ctypes").dlopen("libcuda.so.1")
"""
_SPACK_TREE = ".spack-db"
_TIMEOUT_SECONDS = 120


@cache
def library_folders(python: Path, library_path: str) -> tuple[str, ...]:
    """List the folders in which the loader finds the system's libraries, and this Python's.

    `library_path` is the LD_LIBRARY_PATH that it is to run with.
    """
    loaded = _loaded_by(python, library_path)
    folders = {os.path.dirname(name) for path in loaded for name in (path, os.path.realpath(path))}
    # Spack gives each package a folder, and a module such as NumPy may link to any of them.
    above = {up for folder in folders for up in Path(folder).parents}
    folders |= {str(up) for up in above if os.path.isdir(up / _SPACK_TREE)}
    with contextlib.suppress(OSError):
        listed = re.findall(rb"\0(/[^\0]+)/lib[^/\0]*\.so[^/\0]*(?=\0)", _LOADER_CACHE.read_bytes())
        folders.update(map(os.fsdecode, listed))
    return tuple(sorted(folders - {"/"}))


def _loaded_by(python: Path, library_path: str) -> list[str]:
    """Have the loader itself name each library, by the path under which it found it."""
    variables = {"LD_DEBUG": "libs", "LD_LIBRARY_PATH": library_path}
    try:
        done = subprocess.run(
            [python, "-I", "-S", "-c", _LOAD],
            cwd="/",
            env=variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        return []  # a stage will say what is wrong with this Python
    return re.findall(r"calling init: (/.+)", os.fsdecode(done.stderr))
