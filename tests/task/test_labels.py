"""Labels that ship inside the repository, local data, and files that Git LFS has not fetched."""

import subprocess

import pytest

from fmlbench import InputError
from fmlbench.authoring.leaks import check_leaks
from fmlbench.task.loading import load_task
from fmlbench.task.prepared import prepare_task

from support import edit_task, model, scripted_run, write_files, write_task

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n"
LOCAL = '[[data]]\nname = "labels"\npath = "{}"'


def ready(task):
    return prepare_task(load_task(task), "small")


@pytest.fixture
def shipped(tmp_path):
    def make(extra):
        files = {"repo/data/held/a.csv": "1,0,1", "repo/data/train.csv": "0"}
        return write_task(tmp_path / "toy", extra=extra, files=files)

    return make


@pytest.mark.parametrize("path", ["repo/data/held", "repo/data/held/a.csv"])
def test_local_data_leaves_the_source_and_its_bytes_make_the_version(shipped, path):
    task = shipped(LOCAL.format(path))
    first = ready(task)
    write_files(task, {"repo/data/held/a.csv": "1,1,1"})
    second = ready(task)
    below = "labels" if path.endswith(".csv") else "labels/a.csv"
    assert [(each.data / below).read_text() for each in (first, second)] == ["1,0,1", "1,1,1"]
    assert first.snapshot.paths == ["data/train.csv", "model.py", "train.py"]
    assert str(first.version) != str(second.version)


def test_files_for_preparation_reach_no_candidate_and_make_the_version(shipped):
    task = shipped("[prepare]\nrun = 'cp $FMLBENCH_SOURCE/data/held/a.csv $FMLBENCH_DATA/y'")
    edit_task(task, "[source]", '[source]\nprepare_only = ["data/held"]')
    lab = scripted_run(task, [model(1.0, before="open('data/held/a.csv')")])
    assert "FileNotFoundError" in lab.steps[0].output
    first = ready(task)
    second = ready(write_files(task, {"repo/data/held/a.csv": "1,1,1"}))
    assert [(each.data / "y").read_text() for each in (first, second)] == ["1,0,1", "1,1,1"]
    assert str(first.version) != str(second.version)


def test_where_local_data_lies_is_no_part_of_the_version(shipped, tmp_path):
    write_files(tmp_path, {"here/y": "1", "there/y": "1"})
    tasks = (shipped(LOCAL.format(f"../{place}")) for place in ("here", "there"))
    assert len({str(ready(task).version) for task in tasks}) == 1


def test_local_data_in_a_clone_leaves_its_commit(shipped):
    task = shipped(LOCAL.format("repo/data/held"))
    script = "git init -q; git add .; git -c user.name=a -c user.email=a@b commit -qm A"
    subprocess.run(script, shell=True, cwd=task / "repo", check=True)
    commit = subprocess.getoutput(f"git -C {task}/repo rev-parse HEAD")
    edit_task(task, 'path = "repo"\n', f'git = "repo"\ncommit = "{commit}"\n')
    assert ready(task).snapshot.paths == ["data/train.csv", "model.py", "train.py"]


@pytest.mark.parametrize(
    ("extra", "source", "said"),
    [
        (LOCAL.format("nowhere"), "", "nowhere, which does not exist"),
        (LOCAL.format("repo/data/held"), 'links.d = "repo/data"', "would show the data labels"),
        (
            "[prepare]\nrun = 'true'",
            'prepare_only = ["data/held"]\nlinks."../data" = "repo/data"',
            "would show candidates data/held/a.csv",
        ),
        (
            "[prepare]\nrun = 'true'",
            'prepare_only = ["**/a.csv"]\nlinks.more = "../elsewhere"',
            "would show candidates more/a.csv",
        ),
        ("", 'prepare_only = ["data/held"]', r"needs \[prepare\]"),
        ("[prepare]\nrun = 'true'", 'prepare_only = ["data/hold/a.csv"]', "mean data/held/a.csv"),
    ],
)
def test_a_mistake_that_could_leak_labels_is_refused(shipped, extra, source, said):
    task = write_files(shipped(extra), {"../elsewhere/a.csv": "1,1,0"})
    edit_task(task, "[source]", f"[source]\n{source}")
    with pytest.raises(InputError, match=said):
        ready(task)


def test_a_withheld_link_does_not_leave_its_file_to_candidates(shipped):
    task = shipped("[prepare]\nrun = 'cp $FMLBENCH_SOURCE/y.csv $FMLBENCH_DATA/y'")
    (task / "repo/y.csv").symlink_to("data/held/a.csv")
    edit_task(task, "[source]", '[source]\nprepare_only = ["y.csv"]')
    with pytest.raises(InputError, match=r"would still get data/held/a\.csv"):
        ready(task)
    edit_task(task, '["y.csv"]', '["y.csv", "data/held"]')
    assert ready(task).snapshot.paths == ["data/train.csv", "model.py", "train.py"]
    assert (ready(task).data / "y").read_text() == "1,0,1"


def test_check_warns_of_labels_that_candidates_can_read(shipped, cli):
    task = shipped("[prepare]\nrun = 'cut -c1 $FMLBENCH_SOURCE/data/held/a.csv > $FMLBENCH_DATA/y'")
    write_files(task, {"repo/y_test.npy": "7", "repo/copy": "8", "private/key": "8"})
    said = " ".join(cli("task", "check", task).out.split())
    assert "note labels candidates can read copy, which has the same bytes" in said
    assert "read data/held/a.csv, which is named by preparation" in said
    assert "read y_test.npy, which is named like held-out labels" in said
    assert "train.csv" not in said
    edit_task(task, "[source]", '[source]\nprepare_only = ["data/held", "copy", "*.npy"]')
    assert list(check_leaks(ready(task))) == []


def test_a_pointer_of_git_lfs_is_named_with_its_cure(shipped, cli):
    task = write_files(shipped(""), {"repo/data/train.csv": POINTER})
    said = cli("task", "setup", task).err
    assert "Git LFS pointer in place of data/train.csv" in said
    assert "git lfs pull" in said
    edit_task(task, "[score]", LOCAL.format("repo/data") + "\n[score]")
    with pytest.raises(InputError, match=r"train\.csv is a Git LFS pointer"):
        ready(task)
