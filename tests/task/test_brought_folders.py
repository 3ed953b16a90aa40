"""A folder that the user brings is asked for, and checked, before anything is set up."""

import pytest

from fmlbench.task.loading import load_task
from fmlbench.task.prepared import prepare_task

from support import write_files, write_task

DATA = '[[data]]\nname = "photos"\nfolder_env = "MY_PHOTOS"\n'
ADVICE = 'hint = """\nAsk the makers.\nKeep Real World/.\n"""\nlayout = ["Real World/*/*.jpg"]\n'
NEVER_BUILT = '[environment]\nrequirements = ["not a requirement"]\n'


@pytest.mark.parametrize(
    ("file", "said"),
    [
        (None, "Set MY_PHOTOS to its folder."),
        ("Real World/train/Bed/1.jpg", "has nothing at Real World/*/*.jpg. Point it at photos."),
    ],
)
def test_a_missing_or_wrong_folder_is_refused_with_the_hint(cli, tmp_path, monkeypatch, file, said):
    task = write_task(tmp_path / "needy", extra=DATA + ADVICE + NEVER_BUILT)
    if file:
        monkeypatch.setenv("MY_PHOTOS", str(write_files(tmp_path / "photos", {file: ""})))
    ran = cli("run", task, "random-search")
    assert ran.status == 2
    assert f"{said} Ask the makers. Keep Real World/." in " ".join(ran.err.split())
    assert not (tmp_path / "cache").exists()


def test_all_missing_folders_are_asked_for_at_once(cli):
    said = cli("run", "domain-shift", "random-search", "--profile", "full").err
    assert ("FMLBENCH_OFFICE_HOME" in said, "FMLBENCH_RESNET50" in said) == (True, True)


def test_advice_changes_no_version(tmp_path, monkeypatch):
    photos = write_files(tmp_path / "photos [1]", {"Real World/Bed/1.jpg": ""})
    monkeypatch.setenv("MY_PHOTOS", str(photos))
    plain, advised = (
        str(prepare_task(load_task(write_task(tmp_path / "needy", extra=extra)), "small").version)
        for extra in (DATA, DATA + ADVICE)
    )
    assert plain == advised
