import json
import subprocess
import sys

import numpy as np
import pytest

from fmlbench.task.loading import BUILT_IN_TASKS, TASK_FILE, load_task

FOLDERS = sorted(path.parent for path in BUILT_IN_TASKS.glob(f"*/{TASK_FILE}"))
FROM_GIT = [folder.name for folder in FOLDERS if load_task(folder).spec.source.git]


@pytest.fixture(params=FROM_GIT)
def upstream(request):
    """Each built-in task whose source is a git repository. CI cannot fetch those."""
    return load_task(BUILT_IN_TASKS / request.param)


@pytest.fixture(params=[folder.name for folder in FOLDERS if folder.name not in FROM_GIT])
def built_in(request, user_cache, shared, monkeypatch):
    """Each other built-in task's folder, with the real cache and the mirror of its data."""
    monkeypatch.setenv("FMLBENCH_MIRROR", str(shared / "data"))
    return BUILT_IN_TASKS / request.param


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
