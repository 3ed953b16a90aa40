"""Starts a task's image once, to learn that it runs on this machine and what it holds."""

import json
import os
import re
import shlex
from contextlib import closing
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from fmlbench.errors import FmlbenchError
from fmlbench.execution.access import Access
from fmlbench.execution.apptainer import APPTAINER, Container
from fmlbench.execution.machine import container_gpu_options
from fmlbench.execution.process import Command, CommandAborted, Supervisor
from fmlbench.task.cache import built_once
from fmlbench.task.environment import package_versions, write_launcher
from fmlbench.task.image import Image, find_apptainer
from fmlbench.terminal import one_line, progress

_TIMEOUT_SECONDS = 600  # a cluster's file system can take minutes over a large image
# It runs on the image's Python, however old. Its arguments are those of `[sandbox] hide`.
_PROBE = """\
import json, os, platform, sys
folders = [each for each in sys.path if os.path.isdir(each)]
names = [name for folder in reversed(folders) for name in os.listdir(folder)]
paths = [os.path.realpath(os.path.join(f, name)) for f in folders for name in sys.argv[1:]]
hidden = [path + ("/" if os.path.isdir(path) else "") for path in paths if os.path.exists(path)]
print("contents=" + json.dumps([platform.python_version(), names, hidden]))
"""
_LOOK = (
    'echo "root=$APPTAINER_CONTAINER"; echo "bash=$(command -v bash)"; '
    "python=$(command -v python || command -v python3) || exit 0; "
    'echo "python=$python"; exec "$python" -c '
)
_NO_FUSE = (
    "Mounting a .sif file takes squashfuse and /dev/fuse. Have them installed, or unpack the image "
    "with `apptainer build --sandbox FOLDER IMAGE` and name that folder in task.toml"
)
_CURES = {
    "namespace|uid_map|setgroups": (
        "It needs user and network namespaces. Ask the administrator to raise the sysctls "
        "user.max_user_namespaces and user.max_net_namespaces, and on Ubuntu to install "
        "Apptainer's AppArmor profile"
    ),
    "fuse|squashfs": _NO_FUSE,
    "format not recognized": "Make a .sif file of it with `apptainer build`",
    "architecture|exec format": "Use an image that was built for this machine's processor",
    "/bin/sh": "Use an image that has a shell",
    "": "See whether `apptainer exec --userns IMAGE true` works, with Apptainer 1.3 or later",
}


class ImageEnvironment(NamedTuple):
    """An image that runs here, with the version of each package of its Python."""

    container: Container
    packages: dict[str, str]  # empty if it has no Python


def set_up_image(image: Image, hide: list[str]) -> ImageEnvironment:
    """Start the image as a stage would, and raise with the cure if that fails.

    `hide` names the paths to cover in its Python's packages.
    """
    covers = built_once("launchers", "covers", lambda _: None)
    container = Container(find_apptainer(), str(image.path), str(covers), container_gpu_options())
    found = _look_into(container, image.digest, tuple(hide))
    container = container._replace(bash=found["bash"] or None)
    if not (python := found.get("python")):
        return ImageEnvironment(container, {})
    if os.path.basename(python) != "python":  # as in Debian's and NVIDIA's images
        launchers = built_once("launchers", python, partial(write_launcher, python))
        container = container._replace(launchers=str(launchers))
    version, names, hidden = json.loads(found["contents"])
    packages = package_versions(names) | {"python": version}
    return ImageEnvironment(container._replace(hidden=tuple(hidden)), packages)


@cache
def _look_into(container: Container, digest: str, hide: tuple[str, ...]) -> dict[str, str]:
    """Run `_LOOK`, once in each process for each digest, and return what it printed by name."""
    line, access = _LOOK + shlex.join([_PROBE, *hide]), Access((), (), gpus=False)
    command = Command(line, Path("/"), {}, _TIMEOUT_SECONDS, APPTAINER, access, container=container)
    with progress("Starting the image"), closing(Supervisor()) as supervisor:
        try:
            done = supervisor.run(command)
        except CommandAborted as failure:
            said = one_line(str(failure).removeprefix(f"Could not start `{line}`: "), 600)
            without_name = said.replace(container.image, "")
            cure = next(c for sign, c in _CURES.items() if re.search(sign, without_name, re.I))
            raise FmlbenchError(
                f"Apptainer cannot start {container.image}. {cure}. It said: {said}"
            ) from None
    if not done.succeeded:
        how = "did not answer" if done.limit_hit else f"fails: {done.stderr.strip()[-2000:]}"
        raise FmlbenchError(f"Mend the image {container.image}, whose Python {how}")
    found = dict(re.findall(r"^(root|bash|python|contents)=(.*)$", done.stdout, re.MULTILINE))
    if found["root"] != container.image:
        raise FmlbenchError(
            f"Apptainer would unpack all of {container.image} for each stage. {_NO_FUSE}."
        )
    return found
