"""Installs a task's own source in its environment, so that stages import the candidate's copy."""

import shutil
from pathlib import Path

from fmlbench.errors import InputError
from fmlbench.execution.empty_repository import write_empty_repository
from fmlbench.task import source_imports
from fmlbench.task.editable_installs import installed_places
from fmlbench.task.source import SourceFiles

FOLDER = "source"  # beside the virtual environment
_MODULE = "_fmlbench_source"
_LAST_PTH = "zzz_fmlbench_source.pth"  # Python reads these files in the order of their names


def copy_source(source: SourceFiles, folder: Path) -> None:
    """Put the unchanged source where the requirements of the environment in `folder` name it."""
    for name, path in source.files.items():
        (folder / FOLDER / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder / FOLDER / name, follow_symlinks=False)
    write_empty_repository(folder / FOLDER)  # many packages ask git for their version


def redirect_imports(source: SourceFiles, folder: Path) -> None:
    """Add `source_imports` to the environment in `folder`, once the source is installed there."""
    installed = (folder / FOLDER).resolve()
    packages = next(folder.glob("venv/lib/*/site-packages"))
    if not any(place.is_relative_to(installed) for place in installed_places([str(packages)])):
        raise InputError(
            "The source is built in a way that would keep stages from importing a candidate's "
            "edits. List its dependencies in environment.requirements in its place, and begin "
            "each stage's command with PYTHONPATH=. or PYTHONPATH=src."
        )
    modules = [*installed.rglob("*.py"), *installed.rglob("*.so")]
    made = [str(path) for path in modules if str(path.relative_to(installed)) not in source.files]
    shutil.copy(source_imports.__file__, packages / f"{_MODULE}.py")
    call = f"import {_MODULE}; {_MODULE}.redirect({str(installed)!a}, {made!a})\n"
    (packages / _LAST_PTH).write_text(call, encoding="ascii")
