"""A stand-in for Windows and macOS: `python elsewhere.py PLATFORM SCRIPT`.

fmlbench's own code sees that platform, and none of the modules and names that Windows lacks. The
libraries still see Linux. Whatever Windows does not let a program do with files raises.
"""

import builtins
import os
import runpy
import signal
import socket
import sys
import types
import warnings

PLATFORM = sys.argv[1]
ON_WINDOWS = PLATFORM == "win32"
MODULES = {"fcntl", "grp", "pty", "pwd", "resource", "termios"} if ON_WINDOWS else set()
LINUX_ONLY = "pidfd_open sched_getaffinity memfd_create O_PATH O_TMPFILE pipe2 unshare"
UNIX_ONLY = (
    "fork register_at_fork getuid geteuid getgid killpg setsid pread pwrite fchmod uname mkfifo "
    "O_DIRECTORY O_NOFOLLOW O_CLOEXEC O_NONBLOCK statvfs symlink wait4 WNOHANG sync nice "
    "SIGKILL SIGHUP SIGALRM SIGPIPE SIGCHLD SIGUSR1 alarm setitimer pthread_sigmask AF_UNIX"
)
NAMES = {*LINUX_ONLY.split(), *(UNIX_ONLY.split() if ON_WINDOWS else ())}
POORER = (os, signal, socket, sys)


def asked_by_fmlbench():
    return sys._getframe(2).f_globals.get("__name__", "").startswith("fmlbench")


class Poorer(types.ModuleType):
    def __getattribute__(self, name):
        if name == "platform" and self is sys and asked_by_fmlbench():
            return PLATFORM
        if name in NAMES and self in POORER and asked_by_fmlbench():
            raise AttributeError(f"{PLATFORM} has no {name}")
        return super().__getattribute__(name)


def poorer_import(name, *arguments, real=builtins.__import__, **options):
    if name in MODULES and asked_by_fmlbench():
        raise ModuleNotFoundError(f"{PLATFORM} has no {name}")
    return real(name, *arguments, **options)


def is_open(path):
    """Whether this process has the file open, or mapped into memory."""
    real = os.path.realpath(path)
    with open("/proc/self/maps", "rb") as maps:
        if os.fsencode(real) + b"\n" in maps.read():
            return True
    return any(os.path.realpath(f"/proc/self/fd/{n}") == real for n in os.listdir("/proc/self/fd"))


def nearest_caller():
    """The package of the nearest caller that is not of the standard library."""
    frame = sys._getframe(2)
    while frame:
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package not in sys.stdlib_module_names:
            return package
        frame = frame.f_back


def refuse_as_windows(event, arguments):
    if event not in ("open", "os.rename", "os.remove", "os.mkdir", "os.symlink"):
        return
    if isinstance(arguments[0], int) or nearest_caller() != "fmlbench":
        return
    paths = [os.fsdecode(each) for each in arguments[: 2 if event == "os.rename" else 1]]
    if paths[0].startswith("/proc"):
        raise FileNotFoundError(f"{PLATFORM} has no /proc")
    if ON_WINDOWS and (
        event == "os.symlink"
        or any(set(path) & set(':*?"<>|') for path in paths)
        or (event == "open" and os.path.isdir(paths[0]))
        or (event in ("os.rename", "os.remove") and any(map(is_open, paths)))
    ):
        raise PermissionError(f"Windows refuses {event} of {paths}")


def fsync_as_windows(descriptor, real=os.fsync):
    os.write(descriptor, b"")  # fails unless the file is open for writing
    real(descriptor)


for module in POORER:
    module.__class__ = Poorer
builtins.__import__ = poorer_import
sys.addaudithook(refuse_as_windows)
if ON_WINDOWS:
    os.fsync = fsync_as_windows
warnings.filterwarnings("error", category=EncodingWarning, module="fmlbench")
runpy.run_path(sys.argv[2], run_name="__main__")
