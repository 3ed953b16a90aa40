"""Take away a process's access to the data and to writing files, with Linux's Landlock.

Landlock needs no privilege, and its rules stack, so this works inside either of fmlbench's
sandboxes. It also keeps the process out of the memory and open files of its parent and siblings.
"""

import ctypes
import glob
import os
import struct
import sys

# The system calls have these numbers on x86 and on ARM.
CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446
ASK_VERSION, PATH_BENEATH, NO_NEW_PRIVILEGES = 1, 1, 38
EXECUTE, WRITE_FILE, READ_FILE, READ_FOLDER = 1, 2, 4, 8
RIGHTS_IN_VERSION = {1: 13, 2: 14, 3: 15}  # how many; later ones do not concern files' contents

SYSTEM = ["/usr", "/bin", "/lib", "/lib64", "/etc", "/sys", "/proc", "/nix/store"]
# CUDA names its threads through /proc/self.
WRITABLE = ["/dev/null", "/dev/urandom", "/dev/nvidia*", "/dev/kfd", "/dev/dri", "/dev/dxg"]
WRITABLE += ["/proc/self/task"]

_libc = ctypes.CDLL(None, use_errno=True)


def _call(number: int, *arguments: int | bytes | None) -> int:
    words = [ctypes.c_long(x) if isinstance(x, int) else x for x in (number, *arguments)]
    if (result := int(_libc.syscall(*words))) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _version() -> int:
    """Landlock's version, or 0 where there is none."""
    try:
        return _call(CREATE_RULESET, None, 0, ASK_VERSION) if sys.platform == "linux" else 0
    except OSError:
        return 0


def _grants() -> dict[str, int]:
    """The places that stay open, each with its rights: programs, libraries and devices."""
    libraries = os.environ.get("LD_LIBRARY_PATH", "").split(":")
    folders = filter(os.path.isdir, [*SYSTEM, *libraries, sys.prefix, sys.base_prefix, *sys.path])
    grants = dict.fromkeys(folders, EXECUTE | READ_FILE | READ_FOLDER)
    return grants | {path: READ_FILE | WRITE_FILE for each in WRITABLE for path in glob.glob(each)}


def confine(data_folder: str) -> bool:
    """Confine this process and its future children for good. Return whether that worked.

    It does not on a kernel without Landlock, or if the data lies in a place that stays open.
    """
    if not (version := _version()):
        return False
    handled = (1 << RIGHTS_IN_VERSION[min(version, 3)]) - 1
    ruleset = _call(CREATE_RULESET, struct.pack("=Q", handled), 8, 0)
    for path, rights in _grants().items():
        place = os.open(path, os.O_PATH)
        _call(ADD_RULE, ruleset, PATH_BENEATH, struct.pack("=Qi", rights, place), 0)
        os.close(place)
    _libc.prctl(*map(ctypes.c_long, (NO_NEW_PRIVILEGES, 1, 0, 0, 0)))
    _call(RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
    try:
        os.listdir(data_folder)
    except PermissionError:
        return True
    return False
