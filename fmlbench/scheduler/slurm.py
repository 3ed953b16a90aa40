"""Writes the sbatch script that runs a sweep as a Slurm job array."""

import math
import re
import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fmlbench.durations import duration_seconds
from fmlbench.errors import InputError
from fmlbench.places import cache_folder
from fmlbench.scheduler.grid import Cell
from fmlbench.scheduler.sweep_file import SweepFile
from fmlbench.store.layout import Store

_DEFAULT_SHARDS = 8
_DEFAULT_TIME_LIMIT = "24h"
# Slurm may warn a minute early, so a much shorter job would be requeued before it did anything.
_LEAST_MINUTES, _MOST_MINUTES = 10, 365 * 24 * 60

# For one element of an array, $SLURM_JOB_ID is the array's own id, and would requeue them all.
_RUN_AND_REQUEUE = """\
# SIGTERM comes two minutes before the time limit, on pre-emption and from scancel.
stop() {{
    kill -TERM "$sweep"
    wait "$sweep" && exit
    element=${{SLURM_ARRAY_JOB_ID}}_$SLURM_ARRAY_TASK_ID
    # A job that Slurm is already ending was cancelled, or is requeued by Slurm itself.
    [[ $(squeue --noheader --format=%T --jobs="$element") == COMPLETING ]] && exit 130
    scontrol requeue "$element"
    exit
}}

{command} \\
    --shard "$SLURM_ARRAY_TASK_ID/{shards}" &
sweep=$!
trap stop TERM
wait "$sweep"
"""


@dataclass(frozen=True)
class JobArray:
    """How many shards a sweep has, and what each asks Slurm for."""

    shards: int
    jobs: int  # runs at once in a shard
    cpus: int
    gpus: int
    minutes: int


def plan_array(
    file: SweepFile,
    cells: list[Cell],
    *,
    shards: int | None,
    jobs: int | None,
    gpus: str | None,
    time_limit: str | None,
) -> JobArray:
    """Size the array from the options of `fmlbench sweep`, or else from the grid."""
    options = [cell.entry.options for cell in cells]
    if gpus is None:
        jobs = jobs or file.spec.jobs or 1
        gpu_count = jobs if any(each.profile == "full" for each in options) else 0
    elif re.fullmatch(r"[0-9]{1,3}", gpus):
        gpu_count = int(gpus)
        jobs = jobs or gpu_count or file.spec.jobs or 1
    else:
        raise InputError(
            f"With --slurm-script, --gpus takes how many each shard gets, such as 1, not {gpus!r}."
        )
    if gpu_count and jobs != gpu_count:
        raise InputError(f"Each run has one GPU, so --jobs {jobs} does not fit --gpus {gpu_count}.")
    minutes = duration_seconds(time_limit or _DEFAULT_TIME_LIMIT, "--time-limit") / 60
    if not _LEAST_MINUTES <= minutes <= _MOST_MINUTES:
        raise InputError(f"--time-limit takes from 10m to 365d, such as 4h, not {time_limit!r}.")
    return JobArray(
        shards=min(shards or _DEFAULT_SHARDS, math.ceil(len(cells) / jobs)),
        jobs=jobs,
        cpus=jobs * file.spec.threads_each * max(each.workers for each in options),
        gpus=gpu_count,
        minutes=math.ceil(minutes),
    )


def sbatch_script(file: SweepFile, store: Store, array: JobArray, options: Sequence[str]) -> str:
    """Return the script. `options` are further arguments for each shard's `fmlbench sweep`."""
    hours, minutes = divmod(array.minutes, 60)
    # sbatch has its own rules of quoting, so no free text goes into a directive.
    directives = [
        "--job-name=" + re.sub(r"[^A-Za-z0-9_.-]", "_", file.path.stem),
        f"--array=1-{array.shards}",
        "--nodes=1",
        f"--cpus-per-task={array.cpus}",
        f"--time={hours}:{minutes:02d}:00",
        "--requeue",
        "--signal=B:TERM@120",
        "--open-mode=append",
    ]
    # -P keeps the working folder's files from hiding modules, as the `fmlbench` command does.
    command = [sys.executable, "-P", "-m", "fmlbench", "sweep", str(file.path.absolute())]
    command += [*options, f"--jobs={array.jobs}"]
    if array.gpus:
        directives.append(f"--gres=gpu:{array.gpus}")
        command.append("--gpus=all")
    variables = {
        "FMLBENCH_STORE": store.folder,
        "FMLBENCH_CACHE": cache_folder(),
        "OMP_NUM_THREADS": file.spec.threads_each,  # a node's own default could change the scores
    }
    lines = [
        "#!/bin/bash",
        *(f"#SBATCH {directive}" for directive in directives),
        "",
        f"cd {shlex.quote(str(Path.cwd()))} || exit",
        *(f"export {name}={shlex.quote(str(value))}" for name, value in variables.items()),
        "",
        _RUN_AND_REQUEUE.format(command=shlex.join(command), shards=array.shards),
    ]
    return "\n".join(lines)
