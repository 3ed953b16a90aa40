"""Lets a wheel be built from a checkout without symbolic links, such as git makes on Windows."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

LINKED = ("adapters", "migrations", "queries", "tasks")


class LinkedFolders(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        for name in LINKED:
            if Path(self.root, "fmlbench", name).is_file():  # which holds the link's target
                build_data["force_include"][name] = f"fmlbench/{name}"
                # Or the file would be packed too, under the folder's name.
                self.build_config.build_reserved_paths.add(str(Path("fmlbench", name)))
