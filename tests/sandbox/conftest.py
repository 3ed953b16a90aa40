import os

import pytest

from fmlbench.execution.sandbox_choice import why_unavailable
from fmlbench.execution.sandboxes import SANDBOXES

import support


@pytest.fixture(autouse=True, params=["cold", "warm"])
def kind_of_start(request, monkeypatch, store):
    """Every test here runs with both kinds, and its toy task's stage must have started that way.

    A test that sets up its own starts asks for the kind None.
    """
    warm = request.param == "warm"
    if warm:
        preloading = '[environment]\npreload = ["decimal"]\n\n[source]'
        monkeypatch.setattr(support, "TASK_FILE", support.TASK_FILE.replace("[source]", preloading))
    yield request.param
    if request.param:
        started = support.column("SELECT warm FROM commands WHERE command = 'python train.py'")
        assert set(started) <= {warm}


@pytest.fixture(params=SANDBOXES)
def back_end(request):
    if why := why_unavailable(request.param):
        pytest.skip(why)
    return request.param


@pytest.fixture
def in_force(back_end):
    """What a run logs as its sandbox. tests/containers/ runs these tests with another."""
    return back_end


@pytest.fixture
def extended_attributes(tmp_path):
    try:
        os.setxattr(tmp_path, "user.trial", b"")
    except OSError as error:
        pytest.skip(f"needs a file system with extended attributes: {error}")
