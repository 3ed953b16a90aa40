import shutil
import sys

import pytest
from containers import images
from sandbox.conftest import extended_attributes  # noqa: F401

import support

NEEDS = """\
These tests need `apptainer` on the PATH, user namespaces and /dev/fuse. To install Apptainer:
  micromamba create -y -p ~/apptainer -c conda-forge apptainer && PATH=$PATH:~/apptainer/bin"""
COVERED = f"""\
The tests' image holds Python at {sys.prefix}, which a container's own /tmp would cover.
Move the checkout out of the temporary folder."""


@pytest.fixture(scope="session")
def python_root(tmp_path_factory):
    if not shutil.which("apptainer"):
        pytest.exit(NEEDS, returncode=1)
    if sys.prefix.startswith(("/tmp/", "/var/tmp/")):
        pytest.exit(COVERED, returncode=1)
    return images.python_root(tmp_path_factory.mktemp("root"))


@pytest.fixture(scope="session")
def image(python_root, tmp_path_factory):
    return images.build(tmp_path_factory.mktemp("image") / "python.sif", python_root)


@pytest.fixture(autouse=True)
def toy_tasks_have_the_image(image, monkeypatch):
    table = f'[environment]\nimage = "{image}"\n\n[source]'
    monkeypatch.setattr(support, "TASK_FILE", support.TASK_FILE.replace("[source]", table))


@pytest.fixture
def in_force():
    return "apptainer"


@pytest.fixture
def back_end(in_force):
    """What the shared tests give as `--sandbox`. Their runs must have been in the image."""
    yield "auto"
    assert set(support.column("SELECT sandbox FROM runs")) == {in_force}
