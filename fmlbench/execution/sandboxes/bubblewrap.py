"""The bubblewrap sandbox: namespaces in which only what a command needs is mounted."""

import os
import shutil
from pathlib import Path

from fmlbench.execution.access import Access, is_below, user_name
from fmlbench.execution.sandboxes import Restrictions

_ISOLATION = (
    "--unshare-user --unshare-pid --unshare-ipc --unshare-uts --unshare-cgroup-try "
    "--cap-drop ALL --die-with-parent --proc /proc --dev /dev --tmpfs /dev/shm --tmpfs /tmp"
)
# Started by root, the command could otherwise change the kernel's settings.
_KERNEL_SETTINGS = ("/proc/sys", "/proc/sysrq-trigger")
_USERS = Path("/etc/passwd")


def prepare() -> None:
    if not shutil.which("bwrap"):
        raise OSError("bwrap is not installed; on Debian and Ubuntu: apt install bubblewrap")


def gaps() -> list[str]:
    return ["filling its private /tmp and /dev/shm, which no limit counts"]


def enter(access: Access, argv: list[str]) -> list[str]:
    options = _ISOLATION.split()
    if not access.network:
        options.append("--unshare-net")
    for path in _KERNEL_SETTINGS:
        options += ["--ro-bind-try", path, path]
    for device in access.devices():
        options += ["--dev-bind", device, device]
    for _, mount in sorted(_mounts(access).items()):  # a folder before what lies in it
        options += mount
    options += _own_user()
    program = shutil.which("bwrap") or "bwrap"
    return [program, *options, "--remount-ro", "/", "--chdir", os.getcwd(), "--", *argv]


def restrictions(access: Access, root: str) -> Restrictions:
    return Restrictions()  # its namespaces do it all


def _own_user() -> list[str]:
    """Return the options that add our user to /etc/passwd, if only LDAP or nobody knows it."""
    users = _USERS.read_bytes() if _USERS.exists() else b""
    if any(line.split(b":")[2:3] == [b"%d" % os.getuid()] for line in users.splitlines()):
        return []
    entry = f"\n{user_name()}:x:{os.getuid()}:{os.getgid()}::/nonexistent:/bin/sh\n"
    file = os.memfd_create("passwd", 0)  # bubblewrap inherits it, and closes it
    os.pwrite(file, users + os.fsencode(entry), 0)
    return ["--ro-bind-data", str(file), str(_USERS)]


def _mounts(access: Access) -> dict[str, list[str]]:
    """Return the options that mount each place, and that cover each hidden one inside those."""
    hidden = access.all_hidden()
    mounts = {path: ["--bind", path, path] for path in access.writable}
    # A place that is reached through a link must exist under both names.
    places = {name for path in access.all_readable() for name in (path, os.path.realpath(path))}
    for place in sorted(places):
        above = max((other for other in mounts if is_below(place, other)), default=None)
        if above is None or mounts[above][0] == "--tmpfs":
            real = os.path.realpath(place)
            mounts[place] = ["--ro-bind", real, place]
            for secret in (path for path in hidden if is_below(path, real)):
                covered = os.path.join(place, os.path.relpath(secret, real))
                cover = ["--tmpfs"] if os.path.isdir(secret) else ["--ro-bind", os.devnull]
                mounts[covered] = [*cover, covered]
    return mounts
