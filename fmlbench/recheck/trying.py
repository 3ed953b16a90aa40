"""Runs a task's stages and its scorer on a user's folder, which stands in for the source."""

import os
import shutil
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from fmlbench.errors import InputError
from fmlbench.evaluation.evaluator import EvalConfig, EvalRequest, Evaluator
from fmlbench.evaluation.scoring import Outcome
from fmlbench.evaluation.stages import open_evaluator
from fmlbench.execution.snapshot import Snapshot
from fmlbench.recheck.run_script import OUT_FOLDER, is_run_script
from fmlbench.task.prepared import PreparedTask
from fmlbench.task.walking import walk


def try_folder(
    folder: Path, task: PreparedTask, config: EvalConfig, request: EvalRequest, out: Path | None
) -> Outcome:
    """Evaluate a copy of the folder, and save in `out` what its stages wrote."""
    folder = folder.resolve()
    if out and folder.is_relative_to(out := out.resolve()):
        raise InputError(f"--out names {out}, which holds the code itself. Name another folder.")
    left_out = [folder / OUT_FOLDER, *filter(None, [out])]
    files = {name: path for name, path in walk(folder, left_out) if not is_run_script(path)}
    with tempfile.TemporaryDirectory(prefix="fmlbench-") as scratch:
        frozen, links = Path(scratch, "source"), Path(scratch, "links")
        frozen.mkdir()
        links.mkdir()
        # The task's links to its data are those of today, even if the task has moved.
        task.snapshot.check_out(links, (place for place in task.links if place in task.snapshot))
        Snapshot.write(frozen, files | dict(walk(links)))
        own = replace(task, snapshot=Snapshot(frozen), editable_files={})
        with closing(open_evaluator(own, config)) as evaluator:
            outcome = evaluator.evaluate(request)
            if out:
                _save_written(evaluator, own.snapshot, out)
    return outcome


def _save_written(evaluator: Evaluator, source: Snapshot, out: Path) -> None:
    """Copy the plain files in $FMLBENCH_OUT to `out`, and the repository's new ones to `repo/`."""
    written = dict(walk(evaluator.out))
    written |= {f"repo/{name}": path for name, path in walk(evaluator.tree) if name not in source}
    for name, path in written.items():
        # A link could lead to a file that the sandbox hid.
        if os.path.realpath(path) == str(path):
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, out / name)
