"""Describes a task's prepared data for an agent: names and shapes, and never a value.

Nothing here may differ between two machines, such as a size in bytes, since a resumed run must
send the prompts that it sent before.
"""

import contextlib
import csv
import os
import zipfile
from itertools import islice
from pathlib import Path
from typing import IO

from fmlbench.task.spec import TaskSpec
from fmlbench.text import decode_output

NOTES = "shown-to-agents.txt"  # what preparation wrote about the data, in its own words

_MOST_NAMES = 6
_MOST_ARRAYS = 12
_LARGEST_TABLE = 64 * 2**20


def describe_data(spec: TaskSpec, folder: Path) -> tuple[str, ...]:
    """Return a line for each entry of the data that a validation stage reads, and then the notes.

    Of an entry that only quiet stages read, the number of rows and the files within stay hidden.
    """
    held_out: dict[str, bool] = {}
    quiet = False
    for stage in spec.stage:
        quiet = quiet or stage.quiet
        for name in stage.data if stage.split == "val" else ():
            held_out.setdefault(name, quiet)
    lines = [_line(folder / name, hidden) for name, hidden in held_out.items()]
    if (folder / NOTES).is_file():
        lines.append(decode_output((folder / NOTES).read_bytes()).strip())
    return tuple(lines)


def _line(path: Path, held_out: bool) -> str:
    if held_out or not path.is_dir():
        return _entry(path, held_out)
    names = sorted(os.listdir(path))
    shown = [_entry(path / name, held_out) for name in names[:_MOST_NAMES]]
    if more := names[_MOST_NAMES:]:
        shown.append(f"and {len(more):,} more")
    return f"{path.name}/ holds {'; '.join(shown) or 'nothing'}"


def _entry(path: Path, held_out: bool) -> str:
    """Name a file or folder, with its shape if it has one that can be read."""
    if path.is_dir():
        return f"{path.name}/"
    with contextlib.suppress(OSError, ValueError, EOFError, zipfile.BadZipFile, csv.Error):
        if path.suffix == ".npy":
            with path.open("rb") as file:
                return f"{path.name}: {_array(file, held_out)}"
        if path.suffix == ".npz":
            return f"{path.name}: {', '.join(_arrays(path, held_out))}"
        if path.suffix in (".csv", ".tsv") and not held_out:
            return f"{path.name}: {_table(path)}"
    return path.name


def _arrays(path: Path, held_out: bool) -> list[str]:
    arrays = []
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist()[:_MOST_ARRAYS]:
            with archive.open(name) as file:
                arrays.append(f"{name.removesuffix('.npy')} {_array(file, held_out)}")
    return arrays


def _array(file: IO[bytes], held_out: bool) -> str:
    """Read an array's type and shape from its header alone."""
    from numpy.lib import format as npy

    if npy.read_magic(file) == (1, 0):
        shape, _, kind = npy.read_array_header_1_0(file)
    else:
        shape, _, kind = npy.read_array_header_2_0(file)
    sizes = [str(size) for size in shape]
    if held_out and sizes:
        sizes[0] = "n"
    return f"{kind}[{', '.join(sizes)}]"


def _table(path: Path) -> str:
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        rows = csv.reader(file, delimiter="\t" if path.suffix == ".tsv" else ",")
        columns = f"{max(map(len, islice(rows, 1)), default=0):,} columns"
        if path.stat().st_size > _LARGEST_TABLE:
            return columns
        return f"{1 + sum(1 for _ in file):,} lines of {columns}"
