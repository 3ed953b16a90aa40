"""What repositories on Trainer, Lightning, Hydra and torchrun need, on toys without them."""

import pytest

from fmlbench import FmlbenchError, InputError
from fmlbench.execution.sandbox_choice import gives_own_network
from fmlbench.execution.sandboxes import SANDBOXES
from fmlbench.task.loading import load_task
from fmlbench.task.prepared import prepare_task

from support import TRAIN, column, edit_task, model, scripted_run, write_files, write_task

PROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
# It installs as setuptools does: src/ by its path, or the package through a finder's mapping.
BACKEND = '''
import os, zipfile

FINDER = """
import importlib.machinery, os, sys
MAPPING = %r
NAMESPACES = {}
class Finder:
    def find_spec(name, path, target=None):
        if name in MAPPING:
            return importlib.machinery.PathFinder.find_spec(name, [os.path.dirname(MAPPING[name])])
sys.meta_path.append(Finder)
"""
HOOKS = {
    "path": {"toy.pth": os.path.abspath("src")},
    "finder": {
        "__editable__.toy.pth": "import __editable___toy_finder",
        "__editable___toy_finder.py": FINDER % {"toy": os.path.abspath("src/toy")},
    },
    "unknown": {},
}

def build_editable(folder, *_, **__):
    open("src/toy/made.py", "w").write("ONE = 1")
    info = {
        "METADATA": "Metadata-Version: 2.1\\nName: toy\\nVersion: 1.0\\n",
        "WHEEL": "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n",
        "entry_points.txt": "[console_scripts]\\ntoy-train = toy.cli:main\\n",
        "RECORD": "",
    }
    files = {f"toy-1.0.dist-info/{name}": text for name, text in info.items()}
    with zipfile.ZipFile(f"{folder}/toy-1.0-py3-none-any.whl", "w") as wheel:
        for name, text in (files | HOOKS[open("hook").read()]).items():
            wheel.writestr(name, text)
    return "toy-1.0-py3-none-any.whl"
'''
SCORE = '[score]\nrun = "python private/score.py"'


@pytest.fixture
def package(tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))

    def write(environment, hook="path"):
        script = TRAIN.replace(", model", "\nfrom toy import made, model")
        files = {
            "pyproject.toml": PROJECT,
            "backend.py": BACKEND,
            "hook": hook,
            "requirements/all.txt": "-r own.txt\n-c limits.txt",
            "requirements/own.txt": "-e .",
            "requirements/limits.txt": "toy<2",
            "src/toy/__init__.py": "",
            "src/toy/cli.py": f"{script}main = print",
            "src/toy/model.py": model(0.5)["model.py"],
        }
        task = write_task(tmp_path / "toy", extra=f"[environment]\n{environment}")
        write_files(task / "repo", files)
        edit_task(task, '"model.py"', '"src/toy/model.py"')
        edit_task(task, "python train.py", "cd $TMPDIR && toy-train")
        return task

    return write


@pytest.mark.parametrize(
    ("requirements", "hook"), [('"requirements/all.txt"', "path"), ('["./repo"]', "finder")]
)
def test_an_installed_source_runs_the_candidates_code(package, requirements, hook):
    task = package(f"requirements = {requirements}", hook)
    run = scripted_run(task, [{"src/toy/model.py": model(0.75)["model.py"]}])
    assert (run.baseline.score, run.steps[0].score) == (0.5, 0.75)


def test_an_installed_source_never_starts_warm(package, capfd):
    task = package('requirements = ["."]\npreload = ["toy.model"]')
    edit_task(task, "cd $TMPDIR && toy-train", "python src/toy/cli.py")
    assert scripted_run(task, []).baseline.score == 0.5
    assert not any(column("SELECT warm FROM commands"))
    assert "stages start cold" in capfd.readouterr().err


def test_an_install_that_would_pass_edits_over_is_refused(package):
    with pytest.raises(InputError, match="importing a candidate's edits"):
        prepare_task(load_task(package('requirements = ["-e ."]', "unknown")), "small")


def test_a_source_that_is_not_installed_is_told_so(package):
    with pytest.raises(FmlbenchError, match=r'add "-e \." to `requirements`'):
        scripted_run(package("preload = []"), [])


@pytest.mark.parametrize(
    ("line", "message"),
    [("-e .", "neither pyproject.toml nor setup.py"), ("-r gone.txt", "source has no gone.txt")],
)
def test_a_requirement_that_names_nothing_is_refused(tmp_path, line, message):
    task = write_task(tmp_path / "toy", extra=f'[environment]\nrequirements = ["{line}"]')
    with pytest.raises(InputError, match=message):
        prepare_task(load_task(task), "small")


@pytest.mark.parametrize("sandbox", SANDBOXES)
@pytest.mark.parametrize("warm", [False, True])
def test_the_workers_of_a_stage_can_talk_over_loopback(tmp_path, sandbox, warm):
    if not gives_own_network(sandbox):
        pytest.skip(f"{sandbox} can make no network namespace here")
    talk = (
        "import socket\nserver = socket.create_server(('127.0.0.1', 0))\n"
        "socket.create_connection(server.getsockname()).close()\n"
    )
    extra = '[environment]\npreload = ["decimal"]' if warm else ""
    task = write_task(tmp_path / "toy", files={"repo/train.py": talk + TRAIN}, extra=extra)
    assert scripted_run(task, [], sandbox=sandbox).baseline.score == 0.5
    assert any(column("SELECT warm FROM commands")) == warm


def test_a_workers_error_is_shown_however_long_its_launchers_report_is(task):
    launcher = "import os, sys\nos.system('python model.py')\nsys.exit('a worker failed\\n' * 500)"
    write_files(task / "repo", {"train.py": launcher, "model.py": "raise KeyError('the cause')"})
    with pytest.raises(FmlbenchError, match="KeyError: 'the cause'"):
        scripted_run(task, [])


def test_each_split_has_its_adapter_and_a_file_may_lie_at_any_depth(task):
    script = """\
import os, sys, model
folder = f"outputs/{os.urandom(4).hex()}/version_0"
os.makedirs(folder)
os.symlink("..", f"{folder}/loop")
open(f"{folder}/metrics.csv", "w").write(f"step,score\\n1,{model.VAL}\\n")
print("test score:", model.TEST, file=sys.stderr)
"""
    result = """[result]
adapter = "csv"
val = { file = "outputs/**/metrics.csv" }
test = { adapter = "regex", file = "-", key = 'test score: (\\S+)' }"""
    write_files(task / "repo", {"train.py": script})
    edit_task(task, SCORE, result)
    scripted_run(task, [])
    edit_task(task, "python train.py", "python train.py 2>&1")
    scripted_run(task, [])
    assert column("SELECT baseline_val FROM runs") == [0.5, 0.5]
    assert column("SELECT baseline_test FROM runs ORDER BY 1") == [0.4, None]


def test_a_number_on_the_standard_error_is_pointed_out(task):
    write_files(task / "repo", {"train.py": "import logging; logging.warning('score 0.5')"})
    edit_task(task, SCORE, "[result]\nadapter = 'regex'\nval = { file = '-', key = 'score (.+)' }")
    with pytest.raises(FmlbenchError, match="end the stage's command with 2>&1"):
        scripted_run(task, [])
