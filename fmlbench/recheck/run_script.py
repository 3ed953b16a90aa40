"""Writes the `run.sh` of a checked-out step.

It only names the run's conditions, and leaves the stages to `fmlbench try`. So they run by the same
rules as in a run, and whatever the cache has lost is built again.
"""

import os
import shlex
import sys
from pathlib import Path

from fmlbench.recheck.logged_step import StoredRun
from fmlbench.task.prepared import PreparedTask
from fmlbench.terminal import one_line

OUT_FOLDER = "fmlbench-out"

_OPENING = "#!/bin/sh\n# Written by `fmlbench checkout`.\n"
_SCRIPT = """\
#
{about}
#
# The stages run on a clean copy of this folder as it is now, so your own edits count. What they
# write is saved in {out}/. Further options go to `fmlbench try`, as in `--seed 1`.
#
# This is code that an agent wrote. With `--sandbox none`, or if you start it by hand, it runs
# outside the sandbox, with all your rights. Read it first.
set -eu
here=$(dirname -- "$(readlink -f -- "$0")")
set -- try "$here" --out="$here/{out}" \\
    {options} \\
    "$@"
python={python}
if [ -x "$python" ]; then exec "$python" -P -m fmlbench "$@"; fi
exec fmlbench "$@"
"""


def write_run_script(
    folder: Path, run: StoredRun, step: int, task: PreparedTask, version: str
) -> Path:
    """Write the script under a name that the repository does not use, and return its path."""
    started = run.logged.started
    scores = f"val {run.val_scores[step]}, test {run.test_scores[step]}".replace("None", "none")
    about = [
        one_line(f"Step {step} of run {run.logged.run_id}, by {started.agent}.", 500),
        one_line(f"Its logged {started.metric}: {scores}. Its stages:", 500),
        *(f"    {one_line(stage.run, 500)}" for stage in task.spec.stage),
    ]
    conditions = {
        "task": task.spec.name if task.is_built_in else task.folder,
        "task-version": version,
        "profile": task.profile,
        "draw": task.draw,
        "seed": started.seed or 0,
        "threads": run.logged.threads or 0,
    }
    options = [f"--{name}={shlex.quote(str(value))}" for name, value in conditions.items()]
    script = folder / "run.sh"
    while os.path.lexists(script):
        script = folder / f"fmlbench-{script.name}"
    text = _SCRIPT.format(
        about="\n".join(f"# {line}" for line in about),
        out=OUT_FOLDER,
        python=shlex.quote(sys.executable),
        options=" \\\n    ".join(options),
    )
    script.write_bytes(os.fsencode(_OPENING + text))
    script.chmod(0o755)
    return script


def is_run_script(path: Path) -> bool:
    """Tell whether a file is such a script, which is no part of the repository."""
    if not (path.name.endswith("run.sh") and path.is_file()):
        return False
    with path.open("rb") as file:
        return file.read(len(_OPENING)) == _OPENING.encode()
