"""The warm process. It imports the task's `preload` modules, and forks a child for each stage.

It runs in the task's Python, which may be as old as 3.9, so it uses the standard library alone.
It runs no candidate code, and reads nothing but the supervisor's orders.
"""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import gc
import importlib
import importlib.machinery
import io
import json
import os
import resource
import signal
import socket
import sys
from typing import Any, NoReturn

READY = b"\0ready"
_STARTED = b"+"
_SUPERVISOR = 1  # standard output is a socket, on which the orders come in
_LIMITS = range(16)  # every kind of resource limit

_PR_SET_PDEATHSIG, _PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS = 1, 22, 38
_SECCOMP_MODE_FILTER = 2
_PIDFD_OPEN, _LANDLOCK_RESTRICT_SELF = 434, 446
_CAPABILITY_VERSION = 0x20080522

_libc = ctypes.CDLL(None, use_errno=True)


class _SeccompProgram(ctypes.Structure):
    _fields_ = (("instructions", ctypes.c_ushort), ("code", ctypes.c_char_p))


def main() -> None:
    if not sys.path[0]:
        del sys.path[0]  # the working folder
    modules, sys.argv[1:] = sys.argv[1:], []
    _preload(modules)
    if shared := _shared_with_forks():
        sys.exit(f"the `preload` modules leave {shared}")
    gc.collect()
    gc.freeze()  # or a stage's first collection would copy nearly every page
    _skip_destructors_at_exit()
    os.write(_SUPERVISOR, READY)
    order = _serve()
    _fresh_random_state()
    if order["argv"]:
        _run_script(order["argv"])


def _preload(names: list[str]) -> None:
    at_start = set(sys.modules)
    preloaded: dict[str, Any] = {}
    atexit.register(_skip_teardown, preloaded)  # the first to be registered runs last
    for name in names:
        importlib.import_module(name)
    preloaded.update(item for item in sys.modules.items() if item[0] not in at_start)


def _skip_teardown(preloaded: dict[str, Any]) -> None:
    """Keep the exit from taking the preloaded modules apart.

    That would copy nearly every page of them, which takes a third of a second with torch. What they
    refer to then outlives the exit, so the stage's open files are flushed here.
    """
    gc.collect()  # while a destructor can still import
    for each in gc.get_objects():
        if issubclass(type(each), (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)):
            with contextlib.suppress(Exception):
                each.flush()
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(preloaded))
    for name in preloaded:
        sys.modules.pop(name, None)


def _shared_with_forks() -> str | None:
    """Name what a fork would lack, or could use to leave something for the next one."""
    # OpenBLAS ends its threads at the first fork, and starts them again when it needs them.
    os.waitpid(os.fork() or os._exit(0), 0)
    if len(os.listdir("/proc/self/task")) > 1:
        return "a thread running"
    if len(os.listdir("/proc/self/fd")) > 4:  # the standard three, and this listing
        return "a file or device open"
    with open("/proc/self/smaps", "rb") as maps:
        if any(line.startswith(b"VmFlags:") and b"sh" in line.split() for line in maps):
            return "shared memory mapped"
    return None


def _skip_destructors_at_exit() -> None:
    """Have an exit flush C's streams, and stop short of the loaded libraries' own clean-up.

    That takes torch a tenth of a second. The clean-up of any library that the stage loads itself
    still runs.
    """
    if hasattr(_libc, "on_exit"):  # musl lacks it
        _call("on_exit", _libc._exit, None)
        _call("__cxa_atexit", _libc.fflush, None, None)


def _serve() -> dict[str, Any]:
    """Fork a stage for each order. This returns only in a stage, once that is confined."""
    while True:
        order, (report, out, err, *rulesets) = _next_order()
        adopted, hold = os.pipe()
        if (go_between := os.fork()) == 0:
            os.close(hold)
            try:
                _join_sandbox(order)
                # Only a new process enters the sandbox's process ids. The supervisor adopts it.
                if os.fork():
                    os._exit(0)
                os.read(adopted, 1)
                _become_stage(order, out, err, rulesets)
                os.write(report, _STARTED)
            except BaseException as error:
                os.write(report, f"{type(error).__name__}: {error}".encode())
                os._exit(127)
            for descriptor in (adopted, report, out, err, *rulesets):
                os.close(descriptor)
            return order
        os.waitpid(go_between, 0)
        for descriptor in (hold, adopted, report, out, err, *rulesets):
            os.close(descriptor)


def _next_order() -> tuple[dict[str, Any], list[int]]:
    text, descriptors = b"", []
    with socket.socket(fileno=os.dup(_SUPERVISOR)) as supervisor:
        while not text.endswith(b"\n"):
            chunk, received, *_ = socket.recv_fds(supervisor, 2**16, 4)
            if not chunk:
                os._exit(0)
            text += chunk
            descriptors += received
    return json.loads(text), descriptors


def _join_sandbox(order: dict[str, Any]) -> None:
    """Take on the placeholder's limits and namespaces."""
    placeholder = order["placeholder"]
    for limit in _LIMITS:
        resource.setrlimit(limit, resource.prlimit(placeholder, limit))
    with (
        contextlib.suppress(OSError),
        open(f"/proc/{placeholder}/oom_score_adj") as theirs,
        open("/proc/self/oom_score_adj", "w") as ours,
    ):
        ours.write(theirs.read())
    if order["namespaces"]:
        handle = _call("syscall", _PIDFD_OPEN, placeholder, 0)
        _call("setns", handle, order["namespaces"])
        os.close(handle)


def _become_stage(order: dict[str, Any], out: int, err: int, rulesets: list[int]) -> None:
    os.setsid()
    os.chdir(order["folder"])
    os.environ["PWD"] = os.getcwd()
    os.dup2(out, 1)
    os.dup2(err, 2)
    # Opened anew, so that no two stages share the flags or locks of one open file.
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    if order["confined"]:
        _call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        _call("capset", (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)())
    for ruleset in rulesets:
        _call("syscall", _LANDLOCK_RESTRICT_SELF, ruleset, 0)
    if code := bytes.fromhex(order["seccomp_program"]):
        program = _SeccompProgram(len(code) // 8, code)
        _call("prctl", _PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, ctypes.byref(program), 0, 0)
    _call("prctl", _PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)


def _call(name: str, *arguments: Any) -> int:
    # Some of these functions take any number of arguments, each as wide as a pointer.
    widened = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    result: int = getattr(_libc, name)(*widened)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")
    return result


def _fresh_random_state() -> None:
    """Seed the generators that were seeded on import. Python's own does so after any fork."""
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()
    if "torch" in sys.modules:
        sys.modules["torch"].default_generator.seed()


def _run_script(argv: list[str]) -> None:
    """Do what `python script.py` does."""
    path = os.path.join(os.getcwd(), argv[0])
    folder = os.path.dirname(os.path.realpath(path))
    if not os.path.isfile(path) or _shadows_a_loaded_module(folder):
        _start_cold(argv)
    sys.argv[:] = argv
    sys.path.insert(0, folder)
    names = vars(sys.modules["__main__"])
    loader = importlib.machinery.SourceFileLoader("__main__", path)
    names.update(__file__=path, __cached__=None, __loader__=loader)
    try:
        exec(compile(loader.get_data(path), path, "exec", dont_inherit=True), names)
    except SystemExit:
        raise
    except BaseException as error:
        without_us = error.__traceback__ and error.__traceback__.tb_next
        sys.excepthook(type(error), error.with_traceback(without_us), without_us)
        sys.exit(1)


def _shadows_a_loaded_module(folder: str) -> bool:
    """Tell whether the script's folder has a module that a cold start would take instead."""
    names = {entry.partition(".")[0] for entry in os.listdir(folder)} & sys.modules.keys()
    found = (importlib.machinery.PathFinder.find_spec(name, [folder]) for name in names)
    return any(spec and spec.origin for spec in found)


def _start_cold(argv: list[str]) -> NoReturn:
    os.execv(sys.executable, [sys.executable, *argv])
