"""Finds the folders behind `pip install -e`, which lie outside their environment."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

from fmlbench.places import cache_folder, store_folder
from fmlbench.task.loading import BUILT_IN_TASKS, Task
from fmlbench.terminal import warn
from fmlbench.text import decode_output

_MAPPING = re.compile(r"^MAPPING\b[^=\n]*= *(\{.*\})$", re.MULTILINE)


def safe_editable_installs(task: Task, site_folders: list[str]) -> list[Path]:
    """List the editable installs that a candidate may read.

    Those hold no scorer, store, home folder or `.env`, and are not the task's own source.
    """
    secrets = [task.folder, BUILT_IN_TASKS, store_folder(), cache_folder(), Path.home().resolve()]
    origin = task.spec.source.path or task.spec.source.git
    source = task.place(origin) if origin else None
    safe = []
    for place in dict.fromkeys(installed_places(site_folders)):
        if source and place.is_relative_to(source):
            warn(
                f"{place} is installed with `pip install -e`, so an import may find it instead of "
                "the candidate's copy. Begin each stage's command with PYTHONPATH=. or "
                "PYTHONPATH=src."
            )
        elif not (
            any(secret.is_relative_to(place) for secret in secrets)
            or place.is_relative_to(task.folder / "private")
            or (place / ".env").exists()
        ):
            safe.append(place)
    return safe


def installed_places(site_folders: list[str]) -> Iterator[Path]:
    """Yield each place outside site-packages that a .pth file or a setuptools finder names."""
    for folder in map(Path, site_folders):
        named = []
        for file in folder.glob("*.pth"):
            named += decode_output(file.read_bytes()).splitlines()
        for file in folder.glob("__editable__*_finder.py"):
            if mapping := _MAPPING.search(decode_output(file.read_bytes())):
                targets = ast.literal_eval(mapping[1]).values()
                named += [target + ending for target in targets for ending in ("", ".py")]
        for line in named:
            if line.strip() and not line.startswith(("#", "import ", "import\t")):
                place = (folder / line.rstrip()).resolve()
                if place.exists() and not place.is_relative_to(folder.resolve()):
                    yield place
