"""Finds a task's container image and its digest, and pulls one that a registry holds."""

import json
import os
import shutil
from functools import partial
from pathlib import Path
from typing import NamedTuple

from fmlbench.digests import digest, file_digest
from fmlbench.errors import FmlbenchError, InputError
from fmlbench.execution.apptainer import APPTAINER, helpers_path
from fmlbench.execution.usage import entries_below
from fmlbench.execution.workspace import remove
from fmlbench.task.cache import built_once
from fmlbench.task.cache_use import used_for
from fmlbench.task.loading import Task
from fmlbench.task.spec import REGISTRY
from fmlbench.task.walking import fingerprint
from fmlbench.terminal import progress
from fmlbench.tether import run_tethered
from fmlbench.text import decode_output

INSTALL_APPTAINER = (
    "On a cluster, try `module load apptainer`. Without root, `conda install -c conda-forge "
    "apptainer` installs it"
)
_FILE, _DIGEST = "image.sif", "digest"


class Image(NamedTuple):
    """A .sif file or an unpacked folder on this machine."""

    path: Path
    digest: str


def find_image(task: Task) -> Image | None:
    """Return the task's image, if it has one. One from a registry is pulled into the cache once."""
    if not (given := task.spec.environment and task.spec.environment.image):
        return None
    with used_for(task.spec.name):
        if given.startswith(REGISTRY):
            folder = built_once("images", given, partial(_pull, given))
            path = folder / _FILE
        else:
            path = _local_image(task, given)
            # Reading gigabytes for each run would be slow, so the digest is kept until they change.
            folder = built_once("image-digests", _stamps(path), partial(_write_digest, path))
    return Image(path, (folder / _DIGEST).read_text())


def find_apptainer() -> str:
    if not (program := shutil.which(APPTAINER)):
        raise FmlbenchError(
            "This task runs in a container image, and `apptainer` is not on the PATH. "
            f"{INSTALL_APPTAINER}."
        )
    return os.path.abspath(program)


def _local_image(task: Task, given: str) -> Path:
    path = task.place(given)
    if not path.exists():
        raise InputError(
            f"environment.image names {path}, which does not exist. Build it with `apptainer "
            f"build`, or name an image of a registry as {REGISTRY}NAME:TAG."
        )
    if path.is_dir() and not (path / ".singularity.d").is_dir():
        raise InputError(
            f"environment.image names the folder {path}, which is no image. Make one with "
            "`apptainer build --sandbox`."
        )
    if not os.access(path, os.R_OK):
        raise InputError(f"environment.image names {path}, which you may not read. Ask its owner.")
    # A source that encloses the task's folder leaves that folder out.
    own = path.is_relative_to(task.folder)
    taken = [task.place(folder) for folder in task.spec.source.folders]
    taken = [folder for folder in taken if not (own and folder in task.folder.parents)]
    for folder in [*taken, task.folder] if path.is_dir() else taken:
        if path.is_relative_to(folder):
            raise InputError(
                f"The image {path} lies in {folder}, so it would be copied or hashed with the "
                "task's files. Keep it elsewhere."
            )
    return path


def _files(image: Path) -> dict[str, Path]:
    """List the plain files and links of an image by their names in it, or else the file itself."""
    if image.is_file():
        return {"": image}
    entries = entries_below([str(image)])
    paths = (Path(each.path) for each in entries if each.is_symlink() or each.is_file())
    return {str(path.relative_to(image)): path for path in paths}


def _stamps(image: Path) -> list[object]:
    statuses = {name: path.lstat() for name, path in _files(image).items()}
    return [str(image), {name: [s.st_size, s.st_ctime_ns] for name, s in statuses.items()}]


def _write_digest(image: Path, folder: Path) -> None:
    with progress(f"Reading the image {image.name}"):
        if image.is_file():
            found = file_digest(image)
        else:  # what we cannot read, such as /etc/shadow, no stage can either
            files = _files(image).items()
            readable = {n: p for n, p in files if p.is_symlink() or os.access(p, os.R_OK)}
            found = digest({name: fingerprint(path) for name, path in readable.items()})
    (folder / _DIGEST).write_text(f"sha256:{found}")


def _pull(address: str, folder: Path) -> None:
    """Fill a folder of the cache with the image as a file, and with its digest in the registry."""
    program, scratch = find_apptainer(), folder / "scratch"
    scratch.mkdir()
    # A node's /tmp is often too small for the unpacked layers.
    variables = {"APPTAINER_TMPDIR": str(scratch)} | dict(os.environ)
    variables |= {"APPTAINER_CACHEDIR": str(scratch), "PATH": helpers_path(program)}
    with progress(f"Pulling {address}"):
        command = [program, "--silent", "pull", "--disable-cache=false", _FILE, address]
        done = run_tethered(command, folder, variables)
    if done.returncode:
        raise FmlbenchError(
            f"Could not pull {address}. Check its name, and log in to a private registry with "
            "`apptainer registry login`. For a node without a network, run `fmlbench task setup` "
            f"where there is one. Apptainer said:\n{decode_output(done.stderr).strip()[-2000:]}"
        )
    # The file's bytes differ with each pull. Apptainer keeps the manifest in an OCI image layout.
    (manifest,) = json.loads((scratch / "cache/blob/index.json").read_bytes())["manifests"]
    (folder / _DIGEST).write_text(manifest["digest"])
    remove(scratch)
