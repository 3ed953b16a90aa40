"""The user's git setup gives access to a source, and has no other effect on it."""

import os
import shutil
import subprocess

import pytest

from fmlbench import FmlbenchError
from fmlbench.task.commits import files_at_commit
from fmlbench.task.loading import load_task
from fmlbench.task.patches import patched
from fmlbench.task.prepared import prepare_task

from disks import small_disk
from support import column, edit_task, model, scripted_run, write_files

HOOKS = ("post-checkout", "post-index-change", "reference-transaction")
FILES = {"a.txt": "1\n2\n", "b.auto": "$Id$\n", ".gitattributes": "*.auto text filter=shout\n"}


def git(folder, *arguments):
    settings = ["-c", "user.name=a", "-c", "user.email=a@b", "-c", "protocol.file.allow=always"]
    return subprocess.check_output(["git", *settings, *arguments], cwd=folder, text=True).strip()


def repository(folder, submodule=None):
    git(folder, "init", "-q")
    if submodule:
        git(folder, "submodule", "-q", "add", submodule, "lib")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "Begin")
    return folder


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("GIT_", "XDG_CONFIG"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return write_files(tmp_path / "home", {".gitconfig": '[protocol "file"]\nallow = always\n'})


@pytest.fixture
def origin(task, tmp_path, home):
    """The task's source, as a repository with a submodule."""
    library = repository(write_files(tmp_path / "library", FILES))
    folder = shutil.move(write_files(task / "repo", FILES), tmp_path / "origin")
    (folder / "link").symlink_to("a.txt")
    commit = git(repository(folder, library), "rev-parse", "HEAD")
    edit_task(task, 'path = "repo"', f'git = "{folder}"\ncommit = "{commit}"')
    return folder


def configure(home, text):
    with (home / ".gitconfig").open("a") as file:
        file.write(text)


def script(path, text):
    write_files(path.parent, {path.name: f"#!/bin/sh\n{text}\n"})
    path.chmod(0o755)
    return path


@pytest.mark.parametrize(
    "setting",
    [
        "[core]\nhooksPath = {home}/template/hooks",
        "[core]\nfsmonitor = {home}/template/hooks/post-checkout",
        "[init]\ntemplateDir = {home}/template",
        "[core]\nattributesFile = {home}/template/info/attributes",
        "[core]\nautocrlf = true",
        "[core]\neol = crlf",
        "[core]\nsymlinks = false",
        '[submodule]\nactive = other\n[submodule "lib"]\nupdate = none',
        '[filter "shout"]\nsmudge = tr a-z A-Z\nclean = cat\nrequired = true',
    ],
)
def test_a_setting_changes_no_byte_and_runs_no_hook(task, origin, home, tmp_path, setting):
    scripted_run(task, [])
    shutil.rmtree(tmp_path / "cache")
    for hook in HOOKS:
        script(home / "template/hooks" / hook, f"touch {home}/ran; echo changed > a.txt")
    write_files(home, {"template/info/attributes": "* text eol=crlf\n"})
    configure(home, setting.format(home=home))

    show = "print([open(up + n, 'rb').read() for up in ('', 'lib/') for n in ('a.txt', 'b.auto')])"
    lab = scripted_run(task, [model(0.6, before=show)])
    assert lab.steps[0].output.strip() == str([b"1\n2\n", b"$Id$\n"] * 2)
    assert column("SELECT count(DISTINCT task_version) FROM runs") == [1]
    assert not (home / "ran").exists()


def test_global_attributes_leave_a_patch_alone(home, tmp_path):
    write_files(home, {".config/git/attributes": "* text eol=crlf\n"})
    write_files(tmp_path, {"p": "--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-old\n+new\n"})
    assert patched({"a.py": "old\n"}, tmp_path / "p") == {"a.py": "new\n"}


def test_inside_a_git_hook_the_users_repository_is_left_alone(task, origin, tmp_path, monkeypatch):
    own = repository(write_files(tmp_path / "own", {"mine.txt": ""}))

    def contents():
        return {path: path.read_bytes() for path in own.rglob("*") if path.is_file()}

    before = contents()
    places = {"DIR": ".git", "WORK_TREE": ".", "INDEX_FILE": ".git/index"}
    for name, place in (places | {"OBJECT_DIRECTORY": ".git/objects"}).items():
        monkeypatch.setenv(f"GIT_{name}", str(own / place))
    assert scripted_run(task, [model(0.6)]).steps[0].score == 0.6
    assert contents() == before


@pytest.mark.parametrize("through", ["configuration", "variable"])
def test_a_fetch_gets_the_users_address_rules_and_ssh(task, origin, home, monkeypatch, through):
    edit_task(task, str(origin), "work:origin")
    configure(home, f'[url "ssh://stand-in{origin.parent}/"]\ninsteadOf = work:\n')
    # It stands in for ssh, and runs the command here.
    ssh = script(home / "ssh", 'for last; do :; done; exec sh -c "$last"')
    if through == "variable":
        monkeypatch.setenv("GIT_SSH_COMMAND", str(ssh))
    else:
        configure(home, f"[core]\nsshCommand = {ssh}\n")
    assert scripted_run(task, []).baseline.score == 0.5


def test_a_fetch_gets_the_users_credentials(task, origin, home, web):
    class Private(web.RequestHandlerClass.func):
        def do_GET(self):
            if self.headers["Authorization"] == "Basic bWU6c2VjcmV0":  # me:secret
                return super().do_GET()
            self.send_response(401)
            self.send_header("WWW-Authenticate", "Basic")
            self.end_headers()

    web.RequestHandlerClass = lambda *request: Private(*request, directory=web.folder)
    git(web.folder, "clone", "-q", "--bare", origin, "private.git")
    git(web.folder / "private.git", "update-server-info")
    edit_task(task, str(origin), f"{web.url}/private.git")
    with pytest.raises(FmlbenchError, match="your access to it"):
        scripted_run(task, [])
    configure(home, '[credential]\nhelper = "!f() { echo username=me; echo password=secret; }; f"')
    assert scripted_run(task, []).baseline.score == 0.5


@pytest.mark.parametrize("through", ["configuration", "variable"])
def test_a_fetch_goes_through_the_users_proxy(task, origin, home, web, monkeypatch, through):
    # A proxy is asked for the whole address, which the server takes for a path.
    served = web.folder / "http:/127.0.0.1:9/a.git"
    git(web.folder, "clone", "-q", "--bare", origin, served)
    git(served, "update-server-info")
    edit_task(task, str(origin), "http://127.0.0.1:9/a.git")
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    if through == "variable":
        monkeypatch.setenv("http_proxy", web.url)
    else:
        configure(home, f"[http]\nproxy = {web.url}\n")
    assert scripted_run(task, []).baseline.score == 0.5


def test_a_machine_without_git_is_told_so(task, cli, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "fmlbench needs git" in cli("run", task, "random-search").err


def test_a_full_disk_is_named_when_git_cannot_write_a_work_tree(task, tmp_path):
    snapshot = prepare_task(load_task(task), "small").snapshot
    with small_disk(disk := tmp_path / "disk"):
        (disk / "tree").mkdir()
        with pytest.raises(OSError, match="No space"):
            (disk / "filler").write_bytes(bytes(5 * 2**20))
        with pytest.raises(FmlbenchError, match=r"disk is full\. Free some space"):
            snapshot.check_out(disk / "tree", ["train.py"])


def test_a_full_disk_is_named_when_git_cannot_fetch(tmp_path, home):
    large = write_files(tmp_path / "large", FILES)
    (large / "weights").write_bytes(os.urandom(5 * 2**20))
    commit = git(repository(large), "rev-parse", "HEAD")
    with small_disk(tmp_path / "cache"), pytest.raises(FmlbenchError, match="Free some space"):
        files_at_commit("large", commit, tmp_path)
