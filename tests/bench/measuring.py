"""What the benchmarks share. Each prints its figures and exits with 1 if one misses its limit."""

import contextlib
import os
import sys
import tempfile
from pathlib import Path

import psutil

from support import edit_task, write_task

# A child's peak memory starts at its parent's, so a small process stands between.
GO_BETWEEN = """
import os, subprocess, sys
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
_, status, used = os.wait4(child.pid, 0)
print(status, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6)
"""

_missed = []


def report(label, value, unit, at_most=None, at_least=None, over=None):
    limit = f" (at most {at_most})" if at_most is not None else ""
    limit += f" (at least {at_least})" if at_least is not None else ""
    limit += f" (over {over})" if over is not None else ""
    # Written so that a figure that could not be measured, which is NaN, misses its limit.
    missed = not ((at_most is None or value <= at_most) and (at_least is None or value >= at_least))
    missed |= over is not None and not value > over
    print(f"{label}: {value:.4g} {unit}{limit}{'  MISSED' if missed else ''}", flush=True)
    if missed:
        _missed.append(label)


def exit_by_limits():
    sys.exit(bool(_missed))


@contextlib.contextmanager
def bench():
    """Yields a folder that also holds the store and the cache."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(FMLBENCH_STORE=f"{folder}/store", FMLBENCH_CACHE=f"{folder}/cache")
        yield Path(folder)
    exit_by_limits()


def idle_task(folder, **fields):
    """A task that does nothing: its stage and its scorer are shell built-ins."""
    task = write_task(folder, **fields)
    edit_task(task, '"python train.py"', '":"')
    edit_task(task, '"python private/score.py"', """'''echo '{"val": {"score": 1}}' '''""")
    return task


def cpu_seconds():
    """Of this process and all that it has started, living or ended."""
    own = psutil.Process()
    return sum(sum(each.cpu_times()[:4]) for each in [own, *own.children(recursive=True)])
