"""Runs a command in a container image, with Apptainer.

The supervisor imports this module, so it imports as little as it can.
"""

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from fmlbench.execution.access import TOOLKIT_VARIABLES, Access, is_below
from fmlbench.execution.mounts import Mount, cover, mounts

APPTAINER = "apptainer"  # also what a run logs as its sandbox
_ALWAYS = "--silent exec --userns --cleanenv --no-eval --no-privs"
# A site's own configuration often mounts its scratch and project folders in every container.
_CONFINED = "--containall --no-mount bind-paths,cwd,home,hostfs,sys"
_OPEN = "--no-mount cwd,home"
_NO_NETWORK = "--net --network none"
# Apptainer leaves these writable, and through them root could change the kernel's settings.
_OF_THE_KERNEL = ("/proc/bus", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger", "/sys")
_HOSTS = "/etc/hosts"
_LAUNCHERS = "/.fmlbench"  # in the image
# They name this machine's programs and libraries, and the image has its own.
_OF_THE_MACHINE = {*TOOLKIT_VARIABLES, "PATH", "PYTHONUSERBASE"}


class Container(NamedTuple):
    """An image, and how to start it on this machine."""

    program: str
    image: str
    covers: str  # a folder of ours, for the empty folders that cover hidden ones
    gpu_options: Sequence[str] = ()
    bash: str | None = None  # its path in the image
    launchers: str | None = None  # a folder to put first on the image's PATH
    hidden: Sequence[str] = ()  # paths in the image; that of a folder ends with a slash

    def command(self, access: Access, argv: list[str], *, confined: bool) -> list[str]:
        """Wrap a command, so that it runs in the image and in our working folder.

        One that is not `confined` keeps the machine's network, /tmp and processes, and may write
        wherever `access` lets it read.
        """
        options = [*_ALWAYS.split(), *(_CONFINED if confined else _OPEN).split()]
        if confined and not access.network:
            options += _NO_NETWORK.split()
        if access.gpus:
            options += self.gpu_options
        binds = list(self._confined(access) if confined else self._open(access))
        if self.launchers:
            binds.append((self.launchers, _LAUNCHERS, ["ro"]))
        for source, place, mode in binds:
            # The fields are read as CSV, so a path may hold a comma or a colon.
            fields = (text.replace('"', '""') for text in (f"src={source}", f"dst={place}"))
            options += ["--mount", ",".join(["type=bind", *map('"{}"'.format, fields), *mode])]
        return [self.program, *options, "--cwd", os.getcwd(), self.image, *argv]

    def variables(self, wanted: Mapping[str, str]) -> dict[str, str]:
        """Return the environment in which Apptainer passes these on, over the image's own.

        It has none of the user's APPTAINER_ variables, which could mount further folders.
        """
        passed = {name: wanted[name] for name in wanted.keys() - _OF_THE_MACHINE - {"HOME"}}
        if self.launchers:
            passed["PREPEND_PATH"] = _LAUNCHERS
        prefixed = {f"APPTAINERENV_{name}": value for name, value in passed.items()}
        return prefixed | {"PATH": helpers_path(self.program)}

    def _open(self, access: Access) -> Iterator[tuple[str, str, list[str]]]:
        places = [*access.own_readable(), *access.writable]
        for place, mount in mounts(places, (), set()).items():
            yield mount.source, place, []

    def _confined(self, access: Access) -> Iterator[tuple[str, str, list[str]]]:
        system = filter(os.path.exists, [*_OF_THE_KERNEL, _HOSTS])
        found = mounts([*access.own_readable(), *system], access.writable, access.all_hidden())
        found = _with_inner_mounts(found)
        found |= {path.rstrip("/"): cover(path.endswith("/")) for path in self.hidden}
        for place, (kind, source) in sorted(found.items()):
            if kind == "covered folder":
                source = self._empty_folder(place, found)
            yield source, place, [] if kind == "writable" else ["ro"]

    def _empty_folder(self, place: str, found: Mapping[str, Mount]) -> str:
        """Make a folder that holds only the mount points which are needed below `place`."""
        import hashlib

        points = {
            os.path.relpath(path, place): os.path.isdir(source) or kind == "covered folder"
            for path, (kind, source) in sorted(found.items())
            if is_below(path, place)
        }
        folder = os.path.join(self.covers, hashlib.sha256(ascii(points).encode()).hexdigest()[:20])
        os.makedirs(folder, exist_ok=True)
        for name, is_folder in points.items():
            point = os.path.join(folder, name)
            os.makedirs(point if is_folder else os.path.dirname(point), exist_ok=True)
            if not is_folder:
                os.close(os.open(point, os.O_CREAT, 0o644))
        return folder


def setting_home(variables: Mapping[str, str]) -> str:
    """Return the shell command that sets $HOME, which Apptainer refuses to pass on."""
    return f"export HOME={shlex.quote(variables.get('HOME', '/'))}"


def helpers_path(program: str) -> str:
    """Return a PATH on which Apptainer finds its helpers, which conda installs beside it."""
    given = os.environ.get("PATH", os.defpath).split(os.pathsep)
    # A relative entry would find a candidate's programs, and run them outside the container.
    folders = [os.path.dirname(os.path.realpath(program)), *filter(os.path.isabs, given)]
    return os.pathsep.join([*folders, "/usr/sbin", "/sbin"])


def _with_inner_mounts(found: dict[str, Mount]) -> dict[str, Mount]:
    """Add the file systems below each readable place, since Apptainer's `ro` stops at them."""
    with open("/proc/self/mountinfo", "rb") as table:
        escaped = [fields[4] for fields in map(bytes.split, table) if fields[5].startswith(b"rw")]
    inner = {}
    for name in escaped:
        point = os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), name))
        for place, (kind, source) in found.items():
            if kind == "readable" and is_below(point, source) and os.access(point, os.R_OK):
                path = os.path.join(place, os.path.relpath(point, source))
                if max(other for other in found if is_below(path, other)) == place:
                    inner[path] = Mount("readable", point)
    return inner | found
