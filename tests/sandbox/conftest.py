import os

import pytest

from fmlbench.execution.sandbox import why_unavailable
from fmlbench.execution.sandboxes import BACK_ENDS


@pytest.fixture(params=BACK_ENDS)
def back_end(request):
    if why := why_unavailable(request.param):
        assert not os.environ.get("CI"), f"CI runs both back ends, but: {why}"
        pytest.skip(why)
    return request.param
