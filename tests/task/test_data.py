"""Packed files, stand-ins, folders that the user brings, and trials."""

import gzip
import hashlib

import pytest

from fmlbench import FmlbenchError, InputError
from fmlbench.task.loading import load_task
from fmlbench.task.prepared import prepare_task

from support import write_files, write_task


def sha256(data):
    return hashlib.sha256(data).hexdigest()


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    monkeypatch.setenv("FMLBENCH_MIRROR", str(tmp_path / "mirror"))
    return tmp_path / "mirror"


@pytest.fixture
def ready(tmp_path):
    def make(declared, profile="small"):
        task = write_task(tmp_path / "toy", extra=f"[profile.full]\n[[data]]\n{declared}")
        return prepare_task(load_task(task), profile)

    return make


@pytest.mark.parametrize("from_mirror", [True, False])
def test_a_packed_file_is_checked_and_laid_out_unpacked(ready, web, mirror, from_mirror):
    declared = f'name = "x.gz"\nunpack = "gzip"\nurl = "{web.url}/x.gz"\nsha256 = "{sha256(b"x")}"'
    place = mirror if from_mirror else web.folder
    write_files(place, {"x.gz": gzip.compress(b"x")[:-5]})
    with pytest.raises(FmlbenchError, match=r"wrong (SHA-256 )?checksum"):
        ready(declared)
    write_files(place, {"x.gz": gzip.compress(b"x")})
    assert (ready(declared).data / "x").read_bytes() == b"x"


def test_a_stand_in_saves_a_download_and_has_its_own_version(ready, web, mirror, monkeypatch):
    declared = f"""name = "all"\nurl = "{web.url}/all"\nsha256 = "{sha256(b"all")}"
    [[data.alternative]]\nname = "some"\nsha256 = "{sha256(b"some")}"\nprofiles = ["small"]"""
    write_files(mirror, {"some": "some"})
    write_files(web.folder, {"all": "all"})
    sample = ready(declared)
    monkeypatch.setenv("FMLBENCH_TRIAL", "1")
    trial = ready(declared, "full")
    monkeypatch.delenv("FMLBENCH_TRIAL")
    assert web.requests == []
    made = [sample, trial, ready(declared, "full"), ready(declared)]
    assert [(task.data / "all").read_text() for task in made] == ["some", "some", "all", "all"]
    assert len({str(task.version) for task in made[:3]}) == 3


def test_a_brought_folder_is_linked_and_its_listing_is_in_the_version(ready, tmp_path, monkeypatch):
    declared = 'name = "images"\nfolder_env = "MY_IMAGES"\nprofiles = ["full"]'
    ready(declared)
    with pytest.raises(InputError, match="Set MY_IMAGES"):
        ready(declared, "full")
    monkeypatch.setenv("MY_IMAGES", str(write_files(tmp_path / "mine", {"a/1.jpg": "1"})))
    first = ready(declared, "full")
    assert (first.data / "images").readlink() == tmp_path / "mine"
    write_files(tmp_path / "mine", {"a/2.jpg": "2"})
    assert str(ready(declared, "full").version) != str(first.version)
