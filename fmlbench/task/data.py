"""Finds the files and folders that are a profile's raw data on this machine."""

import glob
import os
import shutil
from pathlib import Path

from fmlbench.digests import digest, file_digest
from fmlbench.errors import InputError
from fmlbench.places import is_trial
from fmlbench.task.downloads import fetch_data, is_at_hand
from fmlbench.task.lfs import FETCH_IT, is_lfs_pointer
from fmlbench.task.spec import Data, TaskSpec
from fmlbench.task.walking import listing_digest, walk_through_links


class RawData:
    """The raw data of one profile.

    `version_parts` holds what the task file alone does not tell: which alternatives were taken, and
    what the user's own folders and the local files hold.
    """

    def __init__(self, spec: TaskSpec, profile: str) -> None:
        self.profile = profile
        self.version_parts: dict[str, str] = {}
        needed = [data for data in spec.data if data.profiles is None or profile in data.profiles]
        self.folders = _brought_folders(needed)
        self._files: dict[str, Data] = {}
        self._local: dict[str, tuple[Path, str]] = {}  # each file's place and checksum
        for data in needed:
            part = f"(data {data.name})"
            if data.folder_env:
                self.version_parts[part] = listing_digest(self.folders[data.name])
            elif data.path:
                files = _local_files(data.name, Path(data.path))
                checksums = {name: file_digest(path) for name, path in files.items()}
                self.version_parts[part] = digest(checksums)
                self._local |= {name: (path, checksums[name]) for name, path in files.items()}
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
        for name, (path, checksum) in self._local.items():  # copied, since the user may edit them
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            if file_digest(shutil.copyfile(path, target / name)) != checksum:
                raise InputError(f"{path} changed after the task was read. Put it back as it was.")


def _local_files(name: str, place: Path) -> dict[str, Path]:
    """Return the files at a [[data]] table's `path`, by their names among the raw data."""
    files = {f"{name}/{below}": path for below, path in walk_through_links(place)} or {name: place}
    for path in files.values():
        if not path.is_file():
            problem = "is an empty folder" if path.is_dir() else "does not exist"
            raise InputError(f"The data {name} names {path}, which {problem}. Check its `path`.")
        if is_lfs_pointer(path):
            raise InputError(f"{path} is a Git LFS pointer, and not the data. {FETCH_IT}")
    return files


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
