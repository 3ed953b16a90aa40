"""The rule in conftest.py that CI skips nothing."""

import os
import subprocess
import sys

import pytest

from support import ROOT, write_files

SUITE = {
    "test_some.py": """\
import pytest

@pytest.fixture
def program():
    pytest.skip("in a fixture")

def test_fixture(program): pass

def test_body(): pytest.skip("in the test")

@pytest.mark.skipif(True, reason="by a mark")
def test_mark(): pass

@pytest.mark.xfail(strict=True)
def test_known_fault(): assert False

@pytest.mark.real_agents
def test_real_agent(): pass
""",
    "test_module.py": "import pytest\npytest.importorskip('no_such_module')",
}


@pytest.mark.parametrize(
    ("variables", "summary"),
    [
        ({"CI": "true", "FMLBENCH_REAL_AGENTS": ""}, "1 failed, 1 deselected, 1 xfailed, 3 errors"),
        ({"CI": "", "FMLBENCH_REAL_AGENTS": "agents"}, "1 passed, 4 skipped, 1 xfailed"),
    ],
)
def test_a_skip_fails_in_ci_and_only_there(tmp_path, variables, summary):
    write_files(tmp_path, SUITE)
    env = os.environ | variables | {"PYTHONPATH": f"{ROOT}/tests{os.pathsep}{ROOT}"}
    env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    command = [sys.executable, "-m", "pytest", "-q", "-p", "conftest"]
    command.append("--continue-on-collection-errors")
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.stdout.splitlines()[-1].startswith(f"{summary} in "), done.stdout
