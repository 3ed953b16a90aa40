import os

import pytest

from fmlbench.execution.sandbox_choice import why_unavailable
from fmlbench.execution.sandboxes import SANDBOXES


@pytest.fixture(params=SANDBOXES)
def back_end(request):
    if why := why_unavailable(request.param):
        pytest.skip(why)
    return request.param


@pytest.fixture
def extended_attributes(tmp_path):
    try:
        os.setxattr(tmp_path, "user.trial", b"")
    except OSError as error:
        pytest.skip(f"needs a file system with extended attributes: {error}")
