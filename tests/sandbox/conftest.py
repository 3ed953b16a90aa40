import os

import pytest

from fmlbench.execution.sandbox import why_unavailable
from fmlbench.execution.sandboxes import BACK_ENDS


@pytest.fixture(params=BACK_ENDS)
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
