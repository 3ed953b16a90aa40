"""The Landlock sandbox, for machines without bubblewrap or user namespaces.

Landlock confines files, and a seccomp filter covers what it leaves open.
"""

import ctypes
import errno
import fcntl
import os
import socket
import struct
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import py_landlock as kernel
from py_landlock import AccessFs as Fs
from py_landlock.landlock_sys import RulesetFd
from py_landlock.prctl import set_no_new_privs

from fmlbench.execution.access import Access, gpu_devices, is_below, kernel_settings_are_writable
from fmlbench.execution.sandboxes import Restrictions

_CONNECT_UNIX = 1 << 16  # newer than the bindings
_RIGHTS_SINCE = {1: (1 << 13) - 1, 2: Fs.REFER, 3: Fs.TRUNCATE, 5: Fs.IOCTL_DEV, 9: _CONNECT_UNIX}
_SCOPES_SINCE = 6
_READ = Fs.READ_FILE | Fs.READ_DIR | Fs.EXECUTE
_USE_DEVICE = _READ | Fs.WRITE_FILE | Fs.TRUNCATE | Fs.IOCTL_DEV
_OF_A_FILE = _USE_DEVICE & ~Fs.READ_DIR
_WRITE = (1 << 17) - 1 - Fs.MAKE_CHAR - Fs.MAKE_BLOCK
_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")
_SHARED_MEMORY = "/dev/shm"
_OWN_PROCESS = "/proc/self"

# Ways round the socket rule, to the user's keys, or to objects that outlast a step.
_REFUSED_CALLS = (
    "io_uring_setup add_key keyctl request_key shmget shmat msgget msgsnd msgrcv semget mq_open"
)
# Landlock lets these through for any file of the user's. Copying tools expect them to succeed.
_IGNORED_CALLS = (
    "chmod fchmod fchmodat chown fchown lchown fchownat utime utimes futimesat utimensat "
    "setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr"
)
# fchmodat2, setxattrat, removexattrat and file_setattr, which an old libseccomp cannot name.
_NEWER_CALLS = (452, 463, 466, 469)
# Scheduling is inherited, so a change to a process that outlasts the step would reach the next.
# Libraries name their own threads by id, and expect that to succeed. Each call has the arguments
# with which it means the caller alone.
_SCHEDULING_CALLS = {
    "setpriority": (0, 0),
    "ioprio_set": (1, 0),
    "sched_setaffinity": (0,),
    "sched_setscheduler": (0,),
    "sched_setparam": (0,),
    "sched_setattr": (0,),
}

# The families of socket that stay inside a network namespace. That of a virtual machine does not.
_LOOPBACK_FAMILIES = (socket.AF_UNIX, socket.AF_INET, socket.AF_INET6, socket.AF_NETLINK)

_NEW_USER, _NEW_MOUNTS, _NEW_NETWORK = 0x10000000, 0x00020000, 0x40000000
_SET_INTERFACE_FLAGS, _INTERFACE_UP = 0x8914, 1
_CAPABILITY_VERSION = 0x20080522

_libc = ctypes.CDLL(None, use_errno=True)


def prepare() -> None:
    """Fill the caches before a fork, so that each child finds them ready."""
    kernel.get_abi_version()
    _filter(network=False, loopback=_can_enter(_NEW_NETWORK))
    _can_enter(_NEW_MOUNTS)


def gaps() -> list[str]:
    abi = kernel.get_abi_version()
    found = {
        "seeing the names and sizes of files, and other programs' command lines": True,
        "processes that stay behind if the harness and its supervisor are killed together": True,
        "using /dev/shm to pass notes to other steps": not _can_enter(_NEW_MOUNTS),
        "writing to your other processes' settings in /proc, which CUDA needs for its own": (
            bool(gpu_devices()) and not kernel_settings_are_writable()
        ),
        "emptying your files (needs Linux 6.2)": abi < 3,
        "signalling processes and calling abstract sockets (needs Linux 6.12)": abi < _SCOPES_SINCE,
        "connecting to local services' socket files, such as Docker's (needs Landlock 9)": abi < 9,
    }
    return [gap for gap, present in found.items() if present]


def enter(access: Access, argv: list[str]) -> list[str]:
    namespaces = _NEW_NETWORK if _gets_own_network(access) else 0
    if _gets_own_shared_memory(access):
        namespaces |= _NEW_MOUNTS
    if namespaces:
        _enter(namespaces)
    set_no_new_privs()
    kernel.restrict_self(_ruleset(access), None)
    _check(_libc.capset((ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)()))
    _filter(network=access.network, loopback=_gets_own_network(access)).load()
    return argv


def restrictions(access: Access, root: str) -> Restrictions:
    if _OWN_PROCESS in dict(_grants(access)):
        raise OSError("root's rules for a GPU name one process")
    with open(os.memfd_create("filter"), "w+b") as program:
        _filter(network=access.network, loopback=_gets_own_network(access)).export_bpf(program)
        program.seek(0)
        return Restrictions(_ruleset(access, root), program.read())


def _ruleset(access: Access, root: str = "") -> RulesetFd:
    """Make the rules for a process whose mounts are found below `root`."""
    abi = kernel.get_abi_version()
    handled = sum(rights for since, rights in _RIGHTS_SINCE.items() if abi >= since)
    scoped = kernel.Scope.ABSTRACT_UNIX_SOCKET | kernel.Scope.SIGNAL if abi >= _SCOPES_SINCE else 0
    ruleset = kernel.create_ruleset(kernel.RulesetAttr(handled_access_fs=handled, scoped=scoped))
    for path, rights in [*_grants(access), *_shared_memory(access, root)]:
        allowed = int(rights) & handled & (_WRITE if os.path.isdir(path) else _OF_A_FILE)
        descriptor = os.open(path, os.O_PATH)
        kernel.add_rule(ruleset, kernel.PathBeneathAttr(allowed, descriptor))
        os.close(descriptor)
    return ruleset


def _grants(access: Access) -> Iterator[tuple[str, int]]:
    hidden = access.all_hidden()
    for path in access.all_readable():
        yield from _readable_around(os.path.realpath(path), hidden)
    yield from ((path, _WRITE) for path in access.writable)
    gpus = access.devices()
    yield from ((path, _USE_DEVICE) for path in [*_DEVICES, *gpus] if os.path.exists(path))
    # CUDA names its threads through /proc, where root could also change the kernel's settings.
    yield "/proc", _READ
    if gpus:
        yield _OWN_PROCESS if kernel_settings_are_writable() else "/proc", _USE_DEVICE


def _readable_around(path: str, hidden: set[str]) -> Iterator[tuple[str, int]]:
    """Grant all that lies beside a hidden place, since Landlock has no exceptions to a rule."""
    if not any(is_below(secret, path) for secret in hidden):
        yield path, _READ
        return
    yield path, Fs.READ_DIR
    for entry in os.scandir(path):
        if entry.path not in hidden and not entry.is_symlink():
            yield from _readable_around(entry.path, hidden)


def _shared_memory(access: Access, root: str) -> Iterator[tuple[str, int]]:
    if _gets_own_shared_memory(access):
        yield root + _SHARED_MEMORY, _WRITE
    elif os.path.isdir(_SHARED_MEMORY) and not _any_in_shared_memory(access.hidden):
        yield _SHARED_MEMORY, _WRITE - Fs.READ_DIR


def _gets_own_network(access: Access) -> bool:
    """Tell whether it has a loopback of its own, over which workers such as torchrun's talk."""
    return access.loopback or (not access.network and _can_enter(_NEW_NETWORK))


def _gets_own_shared_memory(access: Access) -> bool:
    needed = access.readable + access.writable
    return _can_enter(_NEW_MOUNTS) and not _any_in_shared_memory(needed)


def _any_in_shared_memory(paths: tuple[str, ...]) -> bool:
    return any(is_below(path, _SHARED_MEMORY) for path in paths)


def _enter(namespaces: int) -> None:
    """Enter new namespaces, inside one user namespace that gives the right to make them."""
    user, group = os.getuid(), os.getgid()
    _check(_libc.unshare(_NEW_USER | namespaces))
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
    Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    if namespaces & _NEW_NETWORK:
        with socket.socket() as handle:
            fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _INTERFACE_UP))
    if namespaces & _NEW_MOUNTS:
        _check(_libc.mount(b"tmpfs", _SHARED_MEMORY.encode(), b"tmpfs", 0, None))


@cache
def _can_enter(namespaces: int) -> bool:
    if (child := os.fork()) == 0:
        try:
            _enter(namespaces)
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


@cache
def _filter(*, network: bool, loopback: bool) -> Any:
    import pyseccomp as seccomp

    rules = seccomp.SyscallFilter(seccomp.ALLOW)
    refuse = seccomp.ERRNO(errno.EACCES)
    if loopback:
        last = max(_LOOPBACK_FAMILIES)
        rules.add_rule(refuse, "socket", seccomp.Arg(0, seccomp.GT, last))
        for family in set(range(last)).difference(_LOOPBACK_FAMILIES):
            rules.add_rule(refuse, "socket", seccomp.Arg(0, seccomp.EQ, family))
    elif not network:  # worker processes talk over Unix sockets
        rules.add_rule(refuse, "socket", seccomp.Arg(0, seccomp.NE, socket.AF_UNIX))
    rules.add_rule(seccomp.ERRNO(errno.EPERM), "prlimit64", seccomp.Arg(0, seccomp.NE, 0))
    for call in [*_REFUSED_CALLS.split(), *_NEWER_CALLS]:
        rules.add_rule(seccomp.ERRNO(errno.ENOSYS), call)
    for name in _IGNORED_CALLS.split():
        rules.add_rule(seccomp.ERRNO(0), name)
    for name, arguments in _SCHEDULING_CALLS.items():
        for place, own in enumerate(arguments):
            rules.add_rule(seccomp.ERRNO(0), name, seccomp.Arg(place, seccomp.NE, own))
    return rules


def _check(result: int) -> None:
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
