import pytest

from fmlbench.task.loading import BUILT_IN_TASKS, TASK_FILE


@pytest.fixture(params=sorted(path.parent.name for path in BUILT_IN_TASKS.glob(f"*/{TASK_FILE}")))
def built_in(request, user_cache, shared, monkeypatch):
    """Each built-in task's folder, with the real cache and the mirror of its data."""
    monkeypatch.setenv("FMLBENCH_MIRROR", str(shared / "data"))
    return BUILT_IN_TASKS / request.param
