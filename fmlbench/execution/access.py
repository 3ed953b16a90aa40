"""What a confined command may touch."""

import getpass
import glob
import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import PurePath

# Named one by one, since /etc also holds passwords and the credentials of package indexes.
_SETTINGS = (
    "OpenCL alternatives ca-certificates fonts gai.conf group host.conf hosts ld.so.cache "
    "ld.so.conf ld.so.conf.d localtime matplotlibrc mime.types nsswitch.conf os-release passwd "
    "pki/ca-trust pki/tls/cert.pem pki/tls/certs protocols resolv.conf services ssl/cert.pem "
    "ssl/certs ssl/openssl.cnf"
)
_SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/sys", "/nix/store"]
_OF_GPUS = ["/opt/amdgpu", "/opt/rocm", "/run/opengl-driver"]
# Commands inherit these, and may read the folders that they name.
TOOLKIT_VARIABLES = ("CUDA_HOME", "CUDA_PATH", "HIP_PATH", "LD_LIBRARY_PATH", "ROCM_PATH")
_PRIVATE = ("~", "~/.config", "~/.local/share", "/usr/src")
_OF_AN_ENVIRONMENT = ("bin", "lib", "lib64", "pyvenv.cfg")


@dataclass(frozen=True)
class Access:
    """The places that a command may touch, besides the system's programs and libraries.

    The deepest entry above a file decides.
    """

    readable: tuple[str, ...]
    writable: tuple[str, ...]
    hidden: tuple[str, ...] = ()
    network: bool = False
    loopback: bool = False  # without `network`: a network of its own, with nothing else in it
    gpus: bool = True

    def all_hidden(self) -> set[str]:
        """Return the hidden places that exist, the user's home among them."""
        named = {os.path.realpath(os.path.expanduser(path)) for path in (*self.hidden, *_PRIVATE)}
        return {path for path in named if os.path.exists(path)}

    def all_readable(self) -> list[str]:
        """Return the readable places that exist, the system's among them."""
        libraries = [os.environ.get(name, "") for name in TOOLKIT_VARIABLES]
        named = [*_SYSTEM, *_OF_GPUS, *(f"/etc/{name}" for name in _SETTINGS.split())]
        named += self.readable
        named += [path for path in ":".join(libraries).split(":") if path.startswith("/")]
        return self._existing(named)

    def own_readable(self) -> list[str]:
        """Return the readable places that exist, without the system's, which an image brings."""
        return self._existing(self.readable)

    def shows(self, path: str) -> bool:
        """Tell whether a path lies in one of `readable`, and is not hidden there."""
        real, hidden = os.path.realpath(path), self.all_hidden()
        places = {*map(os.path.realpath, self.readable), *hidden}
        deepest = max((each for each in places if each == real or is_below(real, each)), default="")
        return bool(deepest) and deepest not in hidden

    def without(self, secrets: Iterable[str]) -> "Access":
        """Also hide these places. Only those that would show are named, as each costs a mount."""
        named = set(filter(os.path.exists, map(os.path.realpath, secrets)))
        is_shown = dict.fromkeys(map(os.path.realpath, self.all_readable()), True)
        is_shown |= dict.fromkeys(self.all_hidden(), False)
        showing = []
        for path in sorted(named):  # a folder comes before what lies in it
            upwards = (path, *map(str, PurePath(path).parents))
            if next((is_shown[each] for each in upwards if each in is_shown), False):
                showing.append(path)
                is_shown[path] = False
        return replace(self, hidden=(*self.hidden, *showing))

    def _existing(self, named: Iterable[str]) -> list[str]:
        hidden, paths = self.all_hidden(), []
        for path in map(os.path.normpath, named):
            # An environment may have been made right in the home or the task's folder.
            narrowed = os.path.realpath(path) in hidden
            paths += [f"{path}/{name}" for name in _OF_AN_ENVIRONMENT] if narrowed else [path]
        return [path for path in dict.fromkeys(paths) if os.path.exists(path)]

    def devices(self) -> list[str]:
        """List the GPUs' devices that it may use."""
        return gpu_devices() if self.gpus else []


def gpu_devices() -> list[str]:
    others = [path for path in ("/dev/kfd", "/dev/dri", "/dev/dxg") if os.path.exists(path)]
    return glob.glob("/dev/nvidia*") + others


def kernel_settings_are_writable() -> bool:
    """Tell whether we could change them, as root can even with no capability."""
    return os.access("/proc/sys/kernel/core_pattern", os.W_OK)


def user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # as in a container that was started with a bare number
        return f"user{os.getuid()}"


def is_below(path: str, folder: str) -> bool:
    return path != folder and path.startswith(folder.rstrip("/") + "/")
