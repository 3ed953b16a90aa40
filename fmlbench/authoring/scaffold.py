"""Writes a small task to start from."""

import re
from pathlib import Path

from fmlbench.errors import InputError

_TEMPLATE = Path(__file__).with_name("template")


def write_new_task(folder: Path) -> list[Path]:
    """Fill the empty `folder` from the template, and list the files written."""
    require_empty(folder)
    written = []
    for template in sorted(_TEMPLATE.rglob("*.in")):
        path = folder / template.relative_to(_TEMPLATE).with_suffix("")
        path.parent.mkdir(parents=True, exist_ok=True)
        text = template.read_text(encoding="utf-8")
        path.write_text(text.replace('"NAME"', f'"{task_name(folder)}"', 1), encoding="utf-8")
        written.append(path)
    return written


def task_name(folder: Path) -> str:
    """Make a valid task name from a folder's name."""
    return re.sub(r"[^\w.+-]+", "-", folder.resolve().name, flags=re.ASCII).strip(".+-") or "task"


def require_empty(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is no empty folder. Choose another name.")
