"""Runs a trusted program, such as uv or git, so that it ends with this process, even in a kill.

The program's parent is this file, run as a script. It watches a pipe whose other end only we hold.
Unlike the supervisor, it leaves the program our terminal, where ssh may ask for a passphrase.
"""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

_killing = threading.Lock()  # the script does not end while it is held


@contextlib.contextmanager
def tethered(command: Sequence[str]) -> Iterator[tuple[list[str], int]]:
    """Yield the command line to start in place of `command`, and the standard input to give it.

    The program and its children are killed if they outlast the block.
    """
    watched, held = os.pipe()
    try:
        yield [sys.executable, "-P", __file__, *command], watched
    finally:
        os.close(held)
        os.close(watched)


def run_tethered(
    command: Sequence[str], folder: Path, env: Mapping[str, str]
) -> subprocess.CompletedProcess[bytes]:
    """Run a program to its end, and return what it printed."""
    with contextlib.ExitStack() as waited_for, tethered(command) as (line, pipe):
        process = subprocess.Popen(
            line, cwd=folder, env=env, stdin=pipe, stdout=subprocess.PIPE, stderr=subprocess.PIPE
        )
        waited_for.callback(process.wait)  # so that it writes no more once we have been interrupted
        stdout, stderr = process.communicate()
    return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)


def _kill_when_cut() -> None:
    os.read(0, 1)
    with _killing:
        _kill_descendants()


def _kill_descendants() -> None:
    import psutil

    # All are stopped first, since the children of a dead process can no longer be found.
    stopped: set[psutil.Process] = set()
    while running := set(psutil.Process().children(recursive=True)) - stopped:
        stopped |= running
        for process in running:
            with contextlib.suppress(psutil.Error):
                process.suspend()
    for process in stopped:
        with contextlib.suppress(psutil.Error):
            process.kill()


if __name__ == "__main__":
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: None)  # a signal to the whole group leaves us to clear up
    program = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL)
    threading.Thread(target=_kill_when_cut, daemon=True).start()
    status = program.wait()
    with _killing:
        os._exit(status if status >= 0 else 128 - status)
