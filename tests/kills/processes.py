"""Starts the real command line, and finds every process that comes of it."""

import atexit
import contextlib
import ctypes
import multiprocessing
import os
import sys
import time

import psutil

from support import FMLBENCH

_PR_SET_CHILD_SUBREAPER = 36
_FORKS = multiprocessing.get_context("forkserver")
_helpers = set()


def adopt_orphans():
    """Keep all that this process starts among its descendants, whatever becomes of a parent."""
    assert ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0
    _FORKS.set_forkserver_preload(["kills.preloaded"])
    first = _FORKS.Process()
    first.start()
    first.join()
    _helpers.update(psutil.Process().children())


def launch(arguments, variables, output, *, cold=False):
    """Start fmlbench in a fork that has its imports done, or with `cold` in a new interpreter."""
    output.write_text("")  # it may be killed before it opens this
    process = _FORKS.Process(target=_main, args=([*map(str, arguments)], variables, output, cold))
    process.start()
    return process


def _main(arguments, variables, output, cold):
    os.setsid()
    os.chdir(output.parent)
    with output.open("w") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    if cold:
        os.execve(sys.executable, [*FMLBENCH, *arguments], variables)
    assert "kills.preloaded" in sys.modules  # the server of forks hides an ImportError
    from fmlbench.cli import main

    os.environ.clear()
    os.environ.update(variables)
    sys.argv = ["fmlbench", *arguments]
    try:
        main()
    finally:
        atexit._run_exitfuncs()


def living():
    """List the processes that come of `launch` and have not ended, parents first."""
    found = []
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess, ChildProcessError):
            if process.status() == psutil.STATUS_ZOMBIE and process.num_threads() == 1:
                os.waitpid(process.pid, os.WNOHANG)
            elif process not in _helpers:
                found.append(process)
    return found


def left_after(seconds):
    """Wait for all to end. Kill those that do not, and return their command lines."""
    deadline = time.monotonic() + seconds
    while (left := living()) and time.monotonic() < deadline:
        time.sleep(0.03)
    lines = []
    for process in left:
        with contextlib.suppress(psutil.NoSuchProcess):
            lines.append(" ".join(process.cmdline())[:200])
    if left:
        kill_all()
    return lines


def kill_all():
    while left := living():
        for process in left:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
