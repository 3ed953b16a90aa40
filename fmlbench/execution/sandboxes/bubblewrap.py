"""The bubblewrap sandbox: namespaces in which only what a command needs is mounted."""

import os
import shutil
from pathlib import Path

from fmlbench.execution.access import Access, user_name
from fmlbench.execution.mounts import mounts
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
    for place, mount in mounts(access.all_readable(), access.writable, access.all_hidden()).items():
        if mount.kind == "covered folder":
            options += ["--tmpfs", place]
        else:
            options += ["--bind" if mount.kind == "writable" else "--ro-bind", mount.source, place]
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
