import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from fmlbench.evaluation.stages import StageEvaluator
from fmlbench.task.loading import BUILT_IN_TASKS, load_task

from support import built_in_names


@pytest.fixture(params=built_in_names(from_git=True))
def upstream(request):
    """Each built-in task whose source is a git repository. CI cannot fetch those."""
    return load_task(BUILT_IN_TASKS / request.param)


@pytest.fixture(params=built_in_names())
def built_in(request, user_cache, shared, monkeypatch):
    """Each other built-in task's folder, with the real cache and the mirror of its data."""
    monkeypatch.setenv("FMLBENCH_MIRROR", str(shared / "data"))
    return BUILT_IN_TASKS / request.param


@pytest.fixture(autouse=True)
def whatever_the_processor(monkeypatch):
    """A stage is told its real budget, but is ended only at three times that.

    These tests are of what a task does. `make bench` measures whether its baseline fits.
    """
    real = StageEvaluator._stage_command

    def lenient(evaluator, stage):
        command = real(evaluator, stage)
        return replace(command, cpu_seconds=command.cpu_seconds and 3 * command.cpu_seconds)

    monkeypatch.setattr(StageEvaluator, "_stage_command", lenient)


@pytest.fixture(params=["small", "hard"])
def profile(request):
    return request.param


@pytest.fixture
def score(tmp_path):
    """Runs a task's scorer on a truth and on the arrays that a candidate could write."""

    def run(task, truth, settings=None, **outputs):
        np.savez(tmp_path / "truth.npz", **truth)
        for name, array in outputs.items():
            np.save(tmp_path / f"{name}.npy", array)
        variables = {
            "FMLBENCH_DATA": tmp_path,
            "FMLBENCH_OUT": tmp_path,
            "FMLBENCH_SETTINGS": json.dumps(settings or {}),
            "OPENBLAS_NUM_THREADS": "1",
            "PYTHONPATH": BUILT_IN_TASKS / "_shared",
        }
        script = BUILT_IN_TASKS / task / "private/score.py"
        return json.loads(subprocess.check_output([sys.executable, "-B", script], env=variables))

    return run


def pytest_collection_modifyitems(items):
    """Leaves out the profile `hard` of the tasks that have none."""

    def exists(item):
        given = item.callspec.params if hasattr(item, "callspec") else {}
        is_hard = "built_in" in given and given.get("profile") == "hard"
        return not is_hard or (BUILT_IN_TASKS / given["built_in"] / "hard").is_dir()

    items[:] = filter(exists, items)
