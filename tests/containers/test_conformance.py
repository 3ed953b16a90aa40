"""The conformance tests of tests/sandbox/, run in an image."""

import pytest
from containers.images import SITE_PACKAGES
from sandbox.test_conformance import *  # noqa: F403

# These two are about bubblewrap itself.
del test_a_sandbox_that_breaks_stops_the_run_and_blames_no_candidate  # noqa: F821
del test_auto_falls_back_where_bubblewrap_is_forbidden  # noqa: F821


@pytest.fixture(autouse=True)
def torch_from_outside(request, monkeypatch):
    """An image that held torch would take minutes to build."""
    if "torch" in request.node.name:
        monkeypatch.setenv("FMLBENCH_SANDBOX_READ", str(SITE_PACKAGES))
