"""A git repository as the source, linked data, and environments that exist already."""

import shutil
import subprocess
import sys
import venv

import pytest

from fmlbench import InputError
from fmlbench.task.loading import load_task
from fmlbench.task.requirements import requirement_lines

from support import edit_task, model, scripted_run, write_files, write_task


def commit(repository):
    for line in ("init -q", "add -A", "-c user.name=a -c user.email=a@b commit -qm change"):
        subprocess.run(["git", *line.split()], cwd=repository, check=True, capture_output=True)
    return subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=repository, text=True).strip()


@pytest.mark.parametrize("digits", [40, 8])
def test_a_commit_comes_without_history_and_needs_its_origin_once(task, tmp_path, digits):
    origin = shutil.move(task / "repo", tmp_path / "origin")
    pinned = commit(origin)[:digits]
    commit(write_files(origin, model(0.9) | {"solution.txt": "later"}))
    edit_task(task, 'path = "repo"', f'git = "file://{origin}"\ncommit = "{"0" * digits}"')
    with pytest.raises(InputError, match="has no commit"):
        scripted_run(task, [])
    edit_task(task, "0" * digits, pinned)
    assert scripted_run(task, []).baseline.score == 0.5
    shutil.rmtree(origin)
    lab = scripted_run(task, [model(0.6, before="import os; print(*sorted(os.listdir()))")])
    assert lab.steps[0].output.split() == lab.paths() == ["model.py", "train.py"]


def test_a_commit_that_holds_the_task_comes_without_its_private_folder(tmp_path):
    origin = tmp_path / "origin"
    task = write_task(origin / "bench")
    for file in (task / "repo").iterdir():
        shutil.move(file, origin)
    edit_task(task, 'path = "repo"', f'git = ".."\ncommit = "{commit(origin)}"')
    assert scripted_run(task, []).paths() == ["bench/task.toml", "model.py", "train.py"]


def test_a_broken_plug_in_stops_no_other_task(task, tmp_path, monkeypatch, cli):
    points = {"broken-1.dist-info/entry_points.txt": "[fmlbench.tasks]\nbroken = no_such_package"}
    points["broken-1.dist-info/METADATA"] = "Name: broken"
    monkeypatch.syspath_prepend(write_files(tmp_path / "site", points))
    ran = cli("task", "setup", task)
    assert (ran.status, "broken is left out" in ran.err) == (0, True)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ('git = "x"\ncommit = "main"', "rev-parse"),
        ('git = "https://me:secret@example.invalid/x"\ncommit = "1234567"', "credential"),
        ('git = "nowhere"\ncommit = "1234567"', "Check source.git"),
        ('path = "repo"\nlinks = {data = "private"}', "would show private/"),
        ('path = "repo"\nlinks = {"a/../b" = "repo"}', "no path such as"),
        ('path = "repo"\n[environment]\ninterpreter = "task.toml"', "no working Python"),
    ],
)
def test_a_wrong_source_or_environment_is_explained(task, source, message):
    edit_task(task, 'path = "repo"', source)
    with pytest.raises(InputError, match=message):
        scripted_run(task, [])


def test_no_edit_reaches_through_a_link(task, tmp_path):
    edit_task(task, 'path = "repo"', 'path = "repo"\nlinks = {extra = "../data"}')
    write_files(tmp_path, {"data/a.py": "kept"})
    assert scripted_run(task, [{"extra/a.py": "changed"}]).steps[0].status == "rejected"
    assert (tmp_path / "data/a.py").read_text() == "kept"


def make_environment(folder):
    venv.create(folder, symlinks=True)
    return folder / "lib/python{}.{}/site-packages".format(*sys.version_info)


def test_an_interpreter_brings_its_editable_installs_where_they_hold_no_secret(tmp_path):
    write_files(tmp_path, {"lib/shared_lib.py": "", "app/app_lib.py": "", "app/.env": "KEY=1"})
    places = "\n".join(str(tmp_path / name) for name in ("lib", "app", "."))
    write_files(make_environment(tmp_path / "env"), {"mine.pth": places})
    task = write_task(tmp_path / "toy", extra='[environment]\ninterpreter = "../env/bin/python"')
    modules = ("shared_lib", "app_lib", "duckdb", "toy.repo.model")
    lab = scripted_run(task, [model(0.6, before=f"import {name}") for name in modules])
    assert [step.status for step in lab.steps] == ["ok", "crashed", "crashed", "crashed"]
    assert all("No module named" in step.output for step in lab.steps[1:])


def test_a_conda_environment_is_found_by_name_and_activated(tmp_path, monkeypatch):
    prefix = tmp_path / "conda/envs/research"
    make_environment(prefix)
    script = {"etc/conda/activate.d/a.sh": "echo noise; export NUMBER=0.125"}
    write_files(prefix, {"conda-meta/history": ""} | script)
    write_files(tmp_path, {"home/.conda/environments.txt": f"{prefix}\n"})
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    files = {"repo/model.py": "import os\nVAL = TEST = float(os.environ['NUMBER'])"}
    task = write_task(tmp_path / "toy", extra='[environment]\nconda = "reserch"', files=files)
    with pytest.raises(InputError, match="Did you mean research"):
        scripted_run(task, [])
    edit_task(task, "reserch", "research")
    assert scripted_run(task, []).baseline.score == 0.125


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_files_saved_on_windows_read_the_same(tmp_path, encoding, newline):
    task = write_task(tmp_path / "toy", extra='[environment]\nrequirements = "needs.txt"')
    edit_task(task, "Report a number.", "Prédire le résultat.")
    (task / "needs.txt").write_text("numpy==2.0\n")
    plain = load_task(task)
    for path in (task / "task.toml", task / "needs.txt"):
        path.write_text(path.read_text(), encoding=encoding, newline=newline)
    assert load_task(task) == plain
    assert requirement_lines(plain) == ["numpy==2.0"]
