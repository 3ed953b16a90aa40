"""What `sweep --slurm-script` prints."""

import os
import shlex
import sys
from pathlib import Path

from fmlbench.cli.display.sweep_plan import census, counted
from fmlbench.cli.display.tables import check_output
from fmlbench.scheduler.scheduler import Scheduler
from fmlbench.scheduler.slurm import JobArray
from fmlbench.terminal import note, warn


def show_script(script: str, array: JobArray, scheduler: Scheduler, output: Path | None) -> None:
    """Print or save a script, say what it asks for, and warn of what would fail in the queue."""
    data = os.fsencode(script)  # a path need not be UTF-8
    if output:
        check_output(output)
        output.write_bytes(data)
    else:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    note(
        f"{counted(len(scheduler.cells), 'run')} ({census(scheduler)}) in "
        f"{counted(array.shards, 'shard')}, each with {counted(array.cpus, 'CPU')} and "
        f"{counted(array.gpus, 'GPU')}."
    )
    for reason in scheduler.refusals():
        warn(reason)
    for cell in scheduler.cells:
        if cell.on.problem:
            warn(f"{cell.task} cannot run: {cell.on.problem}")
    note(f"Next: sbatch {shlex.quote(str(output))}" if output else "Next: give it to sbatch.")
