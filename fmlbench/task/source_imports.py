"""Points a source that was installed with `-e` at the copy that $FMLBENCH_SOURCE names.

This file is copied into the task's environment, and runs as each Python there starts. So it imports
nothing of fmlbench, and must suit an old Python.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder


def redirect(installed: str, made: list[str]) -> None:
    """Have imports find the command's own copy in place of the folder `installed`.

    `made` lists the modules that installing wrote there, such as compiled ones.
    """
    if not (tree := os.environ.get("FMLBENCH_SOURCE", "")):
        return
    sys.path[:] = dict.fromkeys(_moved(path, installed, tree) for path in sys.path)
    mapped = []
    for name, finder in list(sys.modules.items()):
        if name.startswith("__editable__") and hasattr(finder, "MAPPING"):  # as setuptools writes
            for package, path in finder.MAPPING.items():
                finder.MAPPING[package] = _moved(path, installed, tree)
                mapped.append(os.path.dirname(finder.MAPPING[package]))
            for paths in finder.NAMESPACES.values():
                paths[:] = [_moved(path, installed, tree) for path in paths]

    class MadeModules:
        """Finds the modules that only the installed folder has."""

        @staticmethod
        def find_spec(
            name: str, path: list[str] | None, target: object = None
        ) -> ModuleSpec | None:
            folders = [str(each) for each in path or [*sys.path, *mapped]]
            theirs = [_moved(each, tree, installed) for each in folders if _is_in(each, tree)]
            spec = PathFinder.find_spec(name, theirs)
            return spec if spec and spec.origin in made else None

    if made:
        sys.meta_path.append(MadeModules)  # type: ignore[arg-type]


def _is_in(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder}/")


def _moved(path: str, old: str, new: str) -> str:
    return new + path[len(old) :] if _is_in(path, old) else path
