"""Finds the files and folders that are a profile's raw data on this machine."""

import glob
import os
import shutil
from pathlib import Path

from fmlbench.errors import InputError
from fmlbench.places import is_trial
from fmlbench.task.downloads import fetch_data, is_at_hand
from fmlbench.task.spec import Data, TaskSpec
from fmlbench.task.walking import listing_digest


class RawData:
    """The raw data of one profile.

    `version_parts` holds what the task file alone does not tell: which alternatives were taken, and
    what the user's own folders hold.
    """

    def __init__(self, spec: TaskSpec, profile: str) -> None:
        self.profile = profile
        self.version_parts: dict[str, str] = {}
        needed = [data for data in spec.data if data.profiles is None or profile in data.profiles]
        self.folders = _brought_folders(needed)
        self._files: dict[str, Data] = {}
        for data in needed:
            part = f"(data {data.name})"
            if data.folder_env:
                self.version_parts[part] = listing_digest(self.folders[data.name])
            else:
                chosen = self._files[data.raw_name] = _choose(data, profile)
                if chosen is not data:
                    self.version_parts[part] = str(chosen.sha256)

    def link_into(self, target: Path) -> None:
        """Create the folder `target` with links to all the data, downloading what is missing."""
        target.mkdir()
        for name, folder in self.folders.items():
            (target / name).symlink_to(folder)
        for name, data in self._files.items():
            fetched = fetch_data(data)
            try:
                os.link(fetched, target / name)
            except OSError:
                shutil.copyfile(fetched, target / name)


def _choose(data: Data, profile: str) -> Data:
    """Return the file itself, or an alternative if only that is in the cache or the mirror."""
    stand_ins = [
        data.model_copy(update={"name": other.name, "sha256": other.sha256})
        for other in data.alternative
        if other.profiles is None or profile in other.profiles or is_trial()
    ]
    return next(filter(is_at_hand, [data, *stand_ins]), data) if stand_ins else data


def _brought_folders(needed: list[Data]) -> dict[str, Path]:
    """Return the user's own folders by name, or say at once what is wrong with each."""
    folders, problems = {}, []
    for data in needed:
        try:
            if data.folder_env:
                folders[data.name] = _brought_folder(data, data.folder_env)
        except InputError as problem:
            problems.append(str(problem))
    if problems:
        raise InputError("\n".join(problems))
    return folders


def _brought_folder(data: Data, variable: str) -> Path:
    """Return the user's own folder, which the environment variable `variable` names."""
    hint = f" {' '.join(data.hint.split())}" if data.hint else ""
    if not (given := os.environ.get(variable)):
        raise InputError(
            f"This profile needs your own copy of {data.name}. Set {variable} to its folder.{hint}"
        )
    folder = Path(os.path.expanduser(given)).resolve()
    if problem := _fault_of(folder, data.layout):
        raise InputError(
            f"{variable} names {folder}, which {problem}. Point it at {data.name}.{hint}"
        )
    return folder


def _fault_of(folder: Path, layout: list[str]) -> str | None:
    """Say what keeps `folder` from having something at each of the patterns in `layout`."""
    if not folder.is_dir():
        return "is no folder"
    if not any(folder.iterdir()):
        return "is empty"
    for pattern in layout:
        if not any(glob.iglob(pattern, root_dir=folder)):
            return f"has nothing at {pattern}"
    return None
