"""A clone below the mirror stands in for a git source that cannot be reached."""

import shutil
import subprocess

import pytest

from fmlbench import FmlbenchError
from fmlbench.task import loading
from fmlbench.task.commits import files_at_commit
from fmlbench.task.data import RawData
from fmlbench.task.source import collect_source
from fmlbench.task.version import TaskVersion
from fmlbench.task.walking import walk

from support import column, edit_task, scripted_run, write_files

PINNED = {"a.txt": "pinned", "deep/b.txt": "b"}


def git(folder, *arguments):
    settings = ["-c", "user.name=a", "-c", "user.email=a@b", "-c", "protocol.file.allow=always"]
    return subprocess.check_output(["git", *settings, *arguments], cwd=folder, text=True).strip()


def commit(folder, files):
    git(write_files(folder, files), "init", "-q")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "Change")
    return git(folder, "rev-parse", "HEAD")


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A mirror whose first repository is an unrelated one."""
    commit(tmp_path / "mirror/0-unrelated", {"a.txt": "unrelated"})
    monkeypatch.setenv("FMLBENCH_MIRROR", str(tmp_path / "mirror"))
    return tmp_path / "mirror"


@pytest.fixture
def origin(tmp_path):
    return tmp_path / "origin"


@pytest.fixture
def pinned(origin):
    commit(origin, {"a.txt": "earlier"})
    return commit(origin, PINNED)


def fetched(origin, pinned):
    folder = files_at_commit(f"file://{origin}", pinned, origin.parent)
    return {name: path.read_text() for name, path in walk(folder)}


def state(folder):
    return {p: (p.stat().st_mtime_ns, p.is_file() and p.read_bytes()) for p in folder.rglob("*")}


@pytest.mark.parametrize("kind", ["--no-bare", "--bare", "--no-checkout", "--depth=1"])
def test_any_kind_of_clone_under_any_name_will_do_and_is_left_alone(mirror, origin, pinned, kind):
    git(mirror, "clone", "-q", kind, f"file://{origin}", "some/where élse")
    shutil.rmtree(origin)
    before = state(mirror)
    assert fetched(origin, pinned) == PINNED
    assert state(mirror) == before
    shutil.rmtree(mirror)
    assert fetched(origin, pinned) == PINNED


def test_a_linked_clone_gives_the_commit_and_not_its_users_work(mirror, origin, pinned, tmp_path):
    clone = shutil.move(origin, tmp_path / "work")
    git(clone, "replace", pinned, commit(clone, {"a.txt": "later", "solution.txt": ""}))
    write_files(clone, {"deep/b.txt": "not committed"})
    (mirror / "link").symlink_to(clone)
    assert fetched(origin, pinned) == PINNED


def test_a_clone_that_lacks_the_files_is_passed_over_and_not_filled(mirror, origin, pinned):
    git(origin, "config", "uploadpack.allowFilter", "true")
    git(mirror, "clone", "-q", "--bare", "--filter=blob:none", f"file://{origin}", "partial")
    before = state(mirror)
    assert fetched(origin, pinned) == PINNED
    assert state(mirror) == before


@pytest.mark.parametrize("in_mirror", [True, False])
def test_a_submodule_comes_from_the_mirror_or_else_from_its_address(
    mirror, origin, pinned, tmp_path, monkeypatch, in_mirror
):
    monkeypatch.setenv("GIT_CONFIG_PARAMETERS", "'protocol.file.allow=always'")
    commit(tmp_path / "library", {"c.txt": "c"})
    git(origin, "submodule", "-q", "add", "../library", "lib")
    pinned = commit(origin, {})
    git(mirror, "clone", "-q", "--recursive" if in_mirror else "--no-bare", origin)
    shutil.rmtree(origin)
    if in_mirror:
        shutil.rmtree(tmp_path / "library")
    assert fetched(origin, pinned)["lib/c.txt"] == "c"


def test_where_nothing_has_the_commit_the_error_says_how_to_bring_it(
    mirror, origin, pinned, monkeypatch
):
    git(mirror, "clone", "-q", origin)
    later = commit(origin, {"a.txt": "later"})
    shutil.rmtree(origin)
    with pytest.raises(FmlbenchError, match=f"git clone .*{origin}.* below {mirror}.*{later}"):
        fetched(origin, later)
    with pytest.raises(FmlbenchError, match="all 40 digits"):
        fetched(origin, pinned[:8])
    monkeypatch.delenv("FMLBENCH_MIRROR")
    with pytest.raises(FmlbenchError, match="set FMLBENCH_MIRROR"):
        fetched(origin, pinned)


def test_a_clone_gives_the_version_and_score_that_the_origin_gives(task, mirror, origin, tmp_path):
    pinned = commit(shutil.move(task / "repo", origin), {})
    edit_task(task, 'path = "repo"', f'git = "file://{origin}"\ncommit = "{pinned}"')
    scripted_run(task, [])
    shutil.move(origin, mirror)
    shutil.rmtree(tmp_path / "cache")
    assert scripted_run(task, []).baseline.score == 0.5
    assert column("SELECT count(DISTINCT task_version) FROM runs") == [1]


def test_a_built_in_tasks_version_covers_its_commit(task, origin, monkeypatch):
    """The two commits have the same editable files."""
    monkeypatch.setattr(loading, "BUILT_IN_TASKS", task.parent)
    first = commit(shutil.move(task / "repo", origin), {})
    second = commit(origin, {"train.py": "print('protected')"})
    edit_task(task, 'path = "repo"', f'git = "{origin}"\ncommit = "{first}"')
    edit_task(task, "editable =", "revision = 1\neditable =")

    def version():
        loaded = loading.load_task(task)
        assert loaded.declares_revision
        return str(TaskVersion(loaded, collect_source(loaded), RawData(loaded.spec, "small")))

    before = version()
    edit_task(task, first, second)
    assert version() != before
