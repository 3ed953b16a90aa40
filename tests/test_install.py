"""How `make install` finds a Python and chooses torch, on a PATH of stand-ins."""

import hashlib
import json
import platform
import shlex
import shutil
import subprocess
import sys
import tarfile

import pytest
from uv import find_uv_bin

from support import ROOT, write_files

# It runs `-c` as this Python does, but in disguise, and only notes what else it is asked.
STAND_IN = """\
#!/bin/sh
[ "$1" = -c ] && exec {python} -c "import sys; sys.executable = '$0'"{disguise}"
$2"
echo "$@" >> {calls}
case "$*" in
    "-m venv "*) mkdir -p .venv/bin && ln -sf "$0" .venv/bin/python ;;
    "-m pip "*"--target"*) mkdir -p "$6/bin" && ln -s {uv} "$6/bin/uv" ;;
    "-m pip "*) {pip} ;;
esac
"""
TOOLS = ("bash", "cat", "dirname", "grep", "ln", "make", "mkdir", "touch")


class Machine:
    """A checkout, and a PATH with no Python but the stand-ins."""

    def __init__(self, folder):
        self.checkout, self.bin, self._calls = folder / "my clone", folder / "bin", folder / "calls"
        shutil.copytree(ROOT / ".ci", self.checkout / ".ci")
        for name in ("Makefile", "pyproject.toml", "constraints.txt"):
            shutil.copy(ROOT / name, self.checkout)
        self.bin.mkdir()
        for tool in TOOLS:
            (self.bin / tool).symlink_to(shutil.which(tool))
        self._calls.touch()
        self.env = {"PATH": str(self.bin), "HOME": str(folder), "UV_OFFLINE": "1"}

    def program(self, path, text):
        write_files(self.bin, {path: text})
        (self.bin / path).chmod(0o755)
        return self.bin / path

    def python(self, path, version="3.12.4", lacks=None):
        *numbers, candidate = [*version.replace("rc", ".").split("."), None][:4]
        info = (*map(int, numbers), "candidate" if candidate else "final", 0)
        disguise = f"; import platform; platform.python_version = lambda: {version!r}"
        disguise += f"; sys.version_info = {info}; sys.modules[{lacks!r}] = None"
        words = {"python": sys.executable, "disguise": disguise, "calls": self._calls}
        words |= {"uv": find_uv_bin(), "pip": "false" if lacks == "pip" else "true"}
        quoted = {name: shlex.quote(str(word)) for name, word in words.items()}
        return self.program(path, STAND_IN.format(**quoted))

    def install(self, *arguments):
        make = ["make", "install", *arguments]
        return subprocess.run(make, cwd=self.checkout, env=self.env, capture_output=True, text=True)

    @property
    def installed_with(self):
        return (self.checkout / ".venv/bin/python").resolve()

    @property
    def calls(self):
        return self._calls.read_text()


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ({"version": "3.10.12"}, "it is CPython 3.10.12"),
        ({"version": "3.11.0rc1"}, "3.11.0rc1, a pre-release"),
        ({"version": "3.15.0"}, "it is CPython 3.15.0"),
        ({"lacks": "ensurepip"}, "lacks the module ensurepip"),
        ({"lacks": "ssl"}, "lacks the module ssl"),
    ],
)
def test_a_python_that_will_not_do_is_refused_or_passed_over(machine, fault, reason):
    machine.python("python3", **fault)
    good = machine.python("python3.14", "3.14.1")
    refused = machine.install("PYTHON=python3")
    assert (refused.returncode, reason in refused.stderr, machine.calls) == (2, True, "")
    assert (machine.install().returncode, machine.installed_with) == (0, good)


def test_the_choice_of_a_python_lasts_until_another_is_made(machine):
    usual, chosen = machine.python("python3"), machine.python("other/python")
    for arguments, python, cleared in (
        ([f"PYTHON={chosen}"], chosen, 1),
        ([], chosen, 1),
        (["PYTHON=python3"], usual, 2),
    ):
        assert machine.install("--always-make", *arguments).returncode == 0
        assert (machine.installed_with, machine.calls.count("--clear")) == (python, cleared)


def test_with_none_the_real_uv_fetches_one_from_a_mirror(machine, tmp_path):
    machine.python("python3", "3.10.12")
    build = machine.python(tmp_path / "build/bin/python3.12").parents[1]
    (build / "bin/python3").symlink_to("python3.12")
    variables = "# system configuration generated and used by the sysconfig module\n"
    variables += "build_time_vars = {'prefix': '/install'}\n"
    write_files(build, {"lib/python3.12/_sysconfigdata__linux.py": variables})
    archive = tmp_path / "python.tar.gz"
    with tarfile.open(archive, "w:gz") as packed:
        packed.add(build, "python")
    download = {
        "name": "cpython",
        "arch": {"family": platform.machine(), "variant": None},
        "os": "linux",
        "libc": "gnu",
        "major": 3,
        "minor": 12,
        "patch": 4,
        "url": archive.as_uri(),
        "sha256": hashlib.sha256(archive.read_bytes()).hexdigest(),
    }
    (tmp_path / "downloads.json").write_text(json.dumps({"stand-in": download}))
    machine.env["UV_PYTHON_DOWNLOADS_JSON_URL"] = str(tmp_path / "downloads.json")

    away = archive.rename(tmp_path / "away")
    failed = machine.install()
    assert (failed.returncode, "UV_PYTHON_INSTALL_MIRROR" in failed.stderr) == (2, True)

    away.rename(archive)
    done = machine.install()
    assert done.returncode == 0, done.stderr
    assert f"Fetching Python 3.12 into {machine.checkout / '.python'}" in done.stderr
    assert machine.installed_with.is_relative_to(machine.checkout / ".python")
    assert not (tmp_path / ".local/bin").exists()

    shutil.rmtree(machine.checkout / ".venv")
    again = machine.install()
    assert (again.returncode, again.stderr) == (0, "")


def test_with_no_way_to_fetch_one_it_says_what_to_do(machine):
    machine.python("python3", "3.10.12", lacks="pip")
    failed = machine.install()
    assert (failed.returncode, (machine.checkout / ".venv").exists()) == (2, False)
    for told in ("python3: it is CPython 3.10.12", "Install uv", "make PYTHON="):
        assert told in failed.stderr


@pytest.mark.parametrize(
    ("driver", "status_of_uv", "builds", "constraints"),
    [
        ("12.4", 0, 1, ".venv/constraints.txt"),
        ("12.4", 1, 1, "constraints.txt"),
        ("13.0", 0, 0, "constraints.txt"),
    ],
)
def test_torch_suits_the_driver(machine, driver, status_of_uv, builds, constraints):
    machine.python("python3")
    machine.program("nvidia-smi", f"#!/bin/sh\necho '| Driver Version: 1 CUDA Version: {driver} |'")
    uv = f'#!/bin/sh\necho "uv $*"; exit {status_of_uv}'
    machine.program(machine.checkout / ".venv/bin/uv", uv)
    done = machine.install()
    assert (done.returncode, done.stdout.count("--torch-backend cu126")) == (0, builds)
    assert ("could not be had" in done.stderr) == bool(status_of_uv)
    assert f"--constraint {constraints} --editable" in machine.calls
    pins = (machine.checkout / constraints).read_text()
    assert ("\ntorch==" in pins, "\ncuda-toolkit==13" in pins) == (True, ".venv" not in constraints)
