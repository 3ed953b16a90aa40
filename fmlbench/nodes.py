"""Names this node, and tells whether a process of it has ended."""

import contextlib
import os
import socket
from pathlib import Path

import psutil

from fmlbench.digests import digest


def has_ended(pid: int) -> bool:
    """Tell whether a process of this node has ended."""
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return isinstance(error, psutil.NoSuchProcess)


def node_name() -> str:
    """Name the place where process ids have one meaning: a host since it booted, or a container."""
    identity = [socket.gethostname()]
    with contextlib.suppress(OSError):  # only Linux has these
        identity.append(Path("/proc/sys/kernel/random/boot_id").read_text(encoding="ascii"))
        identity.append(os.readlink("/proc/self/ns/pid"))
    return digest(identity)[:16]
