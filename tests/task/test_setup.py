"""Data, PyPI sources and environments, against a web server and package index on loopback."""

import hashlib
import io
import zipfile

import pytest

from fmlbench import FmlbenchError

from support import edit_task, model, scripted_run, write_files, write_task

NUMBERS = b"0.25 0.75"
PREPARE = """\
import os, pathlib
seen, hidden = pathlib.Path(os.environ["FMLBENCH_RAW"], "numbers.txt").read_text().split()
pathlib.Path(os.environ["FMLBENCH_DATA"], "seen").write_text(seen)
"""
READ = "import os\nVAL = TEST = float(open(os.environ['FMLBENCH_DATA'] + '/seen').read())"


def sha256(data):
    return hashlib.sha256(data).hexdigest()


@pytest.fixture
def data_task(tmp_path, web):
    declared = f"""
[[data]]
name = "numbers.txt"
url = "{web.url}/numbers.txt"
sha256 = "{sha256(NUMBERS)}"
[prepare]
run = "python private/prepare.py"
"""
    files = {"private/prepare.py": PREPARE, "repo/model.py": READ}
    return write_task(tmp_path / "toy", stage='data = ["seen"]', extra=declared, files=files)


@pytest.fixture
def wheel(web, monkeypatch):
    """Publishes toy-lib 1.0 on the loopback index."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("toy_lib.py", "NUMBER = 0.125\n")
        archive.writestr("numbers.txt", NUMBERS)
        info = "toy_lib-1.0.dist-info"
        archive.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: toy-lib\nVersion: 1.0\n")
        archive.writestr(
            f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        archive.writestr(f"{info}/RECORD", "")
    name = "toy_lib-1.0-py3-none-any.whl"
    page = f'<a href="../../{name}">{name}</a>'
    write_files(web.folder, {name: packed.getvalue(), "simple/toy-lib/index.html": page})
    monkeypatch.setenv("PIP_INDEX_URL", f"{web.url}/simple")
    return packed.getvalue()


def test_data_is_downloaded_and_prepared_once(data_task, web):
    write_files(web.folder, {"numbers.txt": NUMBERS})
    assert [scripted_run(data_task, [], seed=n).baseline.score for n in (0, 1)] == [0.25, 0.25]
    assert web.requests == ["/numbers.txt"]


def test_the_mirror_comes_before_the_network(data_task, web, tmp_path, monkeypatch):
    files = {"a/numbers.txt": "a namesake", "b/numbers.txt": NUMBERS}
    monkeypatch.setenv("FMLBENCH_MIRROR", str(write_files(tmp_path / "mirror", files)))
    assert scripted_run(data_task, []).baseline.score == 0.25
    assert web.requests == []


def test_a_failed_download_and_a_wrong_checksum_say_so_and_spoil_nothing(data_task, web, cli):
    missing = cli("run", data_task, "random-search")
    assert missing.status == 1
    for part in ("numbers.txt", web.url, "404", "FMLBENCH_MIRROR"):
        assert part in missing.err
    write_files(web.folder, {"numbers.txt": "tampered"})
    wrong = cli("run", data_task, "random-search")
    assert (wrong.status, sha256(b"tampered") in wrong.err) == (1, True)
    write_files(web.folder, {"numbers.txt": NUMBERS})
    assert scripted_run(data_task, []).baseline.score == 0.25


def test_a_failed_preparation_shows_its_output(data_task, web, cli):
    write_files(web.folder, {"numbers.txt": NUMBERS})
    write_files(data_task, {"private/prepare.py": "exit('no such column')"})
    ran = cli("run", data_task, "random-search")
    assert (ran.status, "no such column" in ran.err) == (1, True)


def test_data_can_come_from_inside_a_wheel(data_task, web, wheel):
    edit_task(
        data_task, f'url = "{web.url}/numbers.txt"', 'pypi = "toy-lib==1.0"\nmember = "numbers.txt"'
    )
    assert scripted_run(data_task, []).baseline.score == 0.25


def test_a_wheel_is_downloaded_once_for_all_its_data_unless_it_is_damaged(task, web, wheel):
    members = {"numbers.txt": NUMBERS, "toy_lib.py": b"NUMBER = 0.125\n"}
    for name, content in members.items():
        table = f'name = "{name}"\nmember = "{name}"\nsha256 = "{sha256(content)}"'
        edit_task(task, "[score]", f'[[data]]\npypi = "toy-lib==1.0"\n{table}\n[score]')
    (published,) = web.folder.glob("*.whl")
    published.write_bytes(wheel[:50])
    with pytest.raises(FmlbenchError, match="no readable numbers"):
        scripted_run(task, [])
    published.write_bytes(wheel)
    scripted_run(task, [])
    assert web.requests.count(f"/{published.name}") == 2


def test_a_wheel_is_a_source_with_our_files_laid_over_it(task, wheel):
    source = f'pypi = "toy-lib==1.0"\nsha256 = "{sha256(wheel).upper()}"\noverlay = "repo"'
    edit_task(task, 'path = "repo"', source)
    lab = scripted_run(task, [{"model.py": "from toy_lib import NUMBER as VAL, NUMBER as TEST"}])
    assert lab.steps[0].score == 0.125


def test_an_environment_is_built_with_just_its_requirements(tmp_path, wheel):
    task = write_task(tmp_path / "toy", extra='[environment]\nrequirements = ["toy-lib==1.0"]')
    lab = scripted_run(
        task, [model(0.6, before=f"import {name}") for name in ("toy_lib", "duckdb")]
    )
    assert [step.status for step in lab.steps] == ["ok", "crashed"]
    assert "No module named 'duckdb'" in lab.steps[1].output


def test_an_environment_that_cannot_be_built_says_why(tmp_path, wheel, cli):
    task = write_task(tmp_path / "toy", extra='[environment]\nrequirements = ["toy-lib==2.0"]')
    ran = cli("run", task, "random-search")
    assert (ran.status, "toy-lib==2.0" in ran.err) == (1, True)
