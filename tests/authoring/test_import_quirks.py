"""`task import` on what single official tasks do: download, hide a crash, or refuse a result."""

import json
import sys

import pytest

from fmlbench.execution.sandbox_choice import why_unavailable
from fmlbench.task.loading import load_task

from support import scripted_run, write_files

REPORT = """
import json, os, sys, method
os.makedirs("results_tmp")
json.dump({"p": method.P}, open(f"results_tmp/{sys.argv[1]}_info.json", "w"))
"""
# As the real one: it keeps what it fetched in the home folder, and takes a lock beside it.
LIBRARY = """
from pathlib import Path
from urllib.request import urlretrieve

def fetch_openml(name, **_):
    kept = Path.home() / "cache" / name
    kept.parent.mkdir(exist_ok=True)
    kept.with_suffix(".lock").write_text("")
    if not kept.exists():
        urlretrieve(f"URL/{name}", kept)
    return kept.read_text()
"""


@pytest.fixture
def imported(tmp_path, cli):
    """Imports an official task of this name into `new`, and returns what the command printed."""

    def run(name, script=REPORT, ending="", repository=None):
        config = {"repo_dir": "workspace/t/repo", "conda_env": "e", "target_files": ["method.py"]}
        config |= {"metric": "p", "metric_direction": "lower"}
        for split in ("val", "test"):
            copy = f"cp ../../../ml_tasks/{name}/run.py ."
            config[f"{split}_command"] = f"{copy} && python run.py {split}{ending}"
        files = {
            f"ml_tasks/{name}/config.json": json.dumps(config),
            f"ml_tasks/{name}/prompt.json": "{}",
            f"ml_tasks/{name}/run.py": script,
            "configs/tasks/any.yaml": f"benchmark: {{name: {name}}}",
        }
        code = {"method.py": "P = 0.5"} | (repository or {})
        files |= {f"workspace/t/repo/{path}": text for path, text in code.items()}
        folder = write_files(tmp_path / "checkout", files) / "ml_tasks" / name
        return cli("task", "import", folder, "new", "--python", sys.executable)

    return run


@pytest.mark.parametrize("sandbox", ["bubblewrap", "landlock"])
def test_data_is_downloaded_once_and_steps_have_no_network(imported, web, tmp_path, sandbox):
    if why := why_unavailable(sandbox):
        pytest.skip(why)
    (web.folder / "adult").write_text("rows")
    library = {"sklearn/__init__.py": "", "sklearn/datasets.py": LIBRARY.replace("URL", web.url)}
    script = "from sklearn.datasets import fetch_openml\nassert fetch_openml('adult') == 'rows'"
    imported("Fairness_fairlearn", script + REPORT, repository=library)
    lab = scripted_run("new", [{"method.py": "P = 0.6"}], sandbox=sandbox)
    assert [step.score for step in (lab.baseline, *lab.steps)] == [0.5, 0.6]
    assert web.requests == ["/adult"]
    assert not load_task(tmp_path / "new").spec.sandbox.network


@pytest.mark.parametrize(
    ("name", "network"),
    [("Generalization_domainbed", False), ("Privacy_privacymeter", False), ("Mine", True)],
)
def test_only_an_unknown_task_that_may_download_gets_the_network(imported, tmp_path, name, network):
    imported(name, "def unused(): from_pretrained()")
    spec = load_task(tmp_path / "new").spec
    assert (spec.sandbox.network, spec.prepare) == (network, None)


def test_office_home_is_warned_of(imported):
    assert "has no object classes" in imported("Generalization_domainbed_officehome").err


def test_a_crash_that_the_command_hides_is_shown_and_nothing_else_is(imported):
    imported("Privacy_opacus", ending="; true")
    caught = "import traceback\ntry: {}[1]\nexcept KeyError: traceback.print_exc()\nP = 0.6"
    edits = [{"method.py": "print('test score 0.9')\n1 / 0"}, {"method.py": caught}]
    crashed, valid = scripted_run("new", edits).steps
    assert crashed.status == "no_result"
    assert "ZeroDivisionError" in crashed.output
    assert "test score" not in crashed.output
    assert (valid.score, valid.output) == (0.6, "")


def test_a_result_that_the_script_refuses_is_a_violation(imported):
    check = "import method\nif method.P > 0.9: raise ValueError('Invalid results: too few')"
    imported("Fairness_and_Bias_aif360", check + REPORT)
    edits = [{"method.py": "P = 1"}, {"method.py": "raise ValueError('other')"}]
    refused, crashed = scripted_run("new", edits).steps
    assert (refused.status, crashed.status) == ("violation", "crashed")
    assert "too few" in refused.output
