"""`task import`."""

import json
import math
import subprocess
import sys

import pytest

from fmlbench.execution.sandbox_choice import why_unavailable
from fmlbench.task.loading import load_task

from support import column, rows, scripted_run, write_files

NAME = "Unlearning_open_unlearning"
SCRIPT = """\
import json, os, sys, method
assert not os.path.exists("../../../../ml_tasks/Unlearning_open_unlearning/baseline_results")
assert not os.path.exists("results_tmp")
if sys.argv[1] == "val":
    os.mkdir("model_checkpoint")
    sizes = [len(os.listdir("data/images")), os.path.getsize("data/big"), len(open("../../data/x").read())]
    assert sizes == [1001, 5_000_000, 1], sizes
    open("data/processed", "w").close()
    open("model_checkpoint/p", "w").write(str(method.P))
os.mkdir("results_tmp")
means = {"tofu": {"means": {"p": float(open("model_checkpoint/p").read())}}, "other": {"means": {"p": 1}}}
json.dump(means, open(f"results_tmp/{sys.argv[1]}_info.json", "w"))
"""  # noqa: E501


@pytest.mark.parametrize("name", ["Causality_causalml", "Data_Efficiency_easyfsl"])
def test_the_toy_tasks_reproduce_their_recorded_baselines(shared, cli, name):
    checkout = shared / "reference/fml"
    runs = json.loads((checkout / "expected.json").read_text()).values()
    expected = next(run for run in runs if run["task"] == name)
    ran = cli("task", "import", checkout / "ml_tasks" / name, "new", "--python", sys.executable)
    assert f"{expected['baseline_test']:.6g}" in ran.out
    scripted_run("new", [])
    (run,) = rows("FROM runs")
    assert (run["task"], run["scoring"], run["metric"]) == (
        name,
        "self_reported",
        expected["metric"],
    )
    assert (run["goal"] == "max") == (expected["direction"] == "higher")
    for split in ("baseline_val", "baseline_test"):
        assert run[split] == pytest.approx(expected[split], rel=1e-12)


@pytest.fixture
def checkout(tmp_path):
    """Nested as gCastle is, with data inside and beside, and what an earlier run left."""
    repository = f"workspace/{NAME}/outer/inner"
    command = f"cp ../../../../ml_tasks/{NAME}/run.py ./ && python run.py"
    config = {"repo_dir": repository, "conda_env": "mine", "target_files": ["method.py"]}
    config |= {"val_command": f"{command} val", "test_command": f"{command} test"}
    config |= {"metric": "p", "metric_direction": "higher"}
    listed = f"benchmark:\n  name: {NAME}\nmetrics:\n  include_datasets:\n    - tofu\n"
    files = {
        f"ml_tasks/{NAME}/config.json": json.dumps(config),
        f"ml_tasks/{NAME}/prompt.json": json.dumps({"task_description": 'Forget """this""".\n'}),
        f"ml_tasks/{NAME}/run.py": SCRIPT,
        f"ml_tasks/{NAME}/baseline_results/test_info.json": '{"p": 1e-8}',
        "configs/tasks/any.yaml": listed,
        f"workspace/{NAME}/data/x": "x",
        f"{repository}/method.py": "P = 1e-8",
        f"{repository}/model_checkpoint/p": "1",
        f"{repository}/data/big": bytes(5_000_000),
    } | {f"{repository}/data/images/{n}": "" for n in range(1001)}
    return write_files(tmp_path / "checkout", files)


@pytest.mark.parametrize("sandbox", ["bubblewrap", "landlock"])
def test_data_is_reached_in_place_and_the_official_rules_hold(checkout, cli, tmp_path, sandbox):
    if why := why_unavailable(sandbox):
        pytest.skip(why)
    cli("task", "import", checkout / "ml_tasks" / NAME, "new", "--python", sys.executable)
    lab = scripted_run("new", [{"method.py": f"P = {p}"} for p in (0.01, 0)], sandbox=sandbox)
    assert [step.score for step in (lab.baseline, *lab.steps)] == [8, 2, None]
    assert lab.paths() == ["data/big", "data/images", "method.py"]
    assert sum(path.lstat().st_size for path in (tmp_path / "cache").rglob("*")) < 10**6
    assert math.isclose(column("SELECT normalized_improvement FROM performance")[0], 0.75)
    assert not list(checkout.rglob("processed"))


def test_a_candidate_cannot_change_the_users_data(checkout, cli):
    cli("task", "import", checkout / "ml_tasks" / NAME, "new", "--python", sys.executable)
    edits = [{"method.py": f"P = 1\nopen({path!r}, 'a')"} for path in ("data/big", "../../data/x")]
    steps = scripted_run("new", edits).steps
    assert [step.status for step in steps] == ["crashed"] * 2
    assert all("Read-only" in step.output or "Permission denied" in step.output for step in steps)


def test_an_edit_left_in_the_repository_is_named(checkout, cli):
    repository = checkout / f"workspace/{NAME}/outer/inner"
    for line in ("init -q", "add method.py", "-c user.name=a -c user.email=a@b commit -qm Begin"):
        subprocess.run(["git", *line.split()], cwd=repository, check=True)
    assert "uncommitted" not in cli("task", "import", checkout / "ml_tasks" / NAME, "clean").err
    write_files(repository, {"method.py": "P = 1"})
    ran = cli("task", "import", checkout / "ml_tasks" / NAME, "edited")
    assert f"method.py in {repository} has uncommitted changes" in ran.err


def test_a_wrong_configuration_is_explained(checkout, cli):
    config = checkout / "ml_tasks" / NAME / "config.json"
    config.write_text(config.read_text().replace("conda_env", "conda"))
    assert "conda_env is missing" in cli("task", "import", config.parent, "new").err


def test_the_conda_environment_is_the_default_and_mistakes_write_nothing(checkout, cli, tmp_path):
    official = checkout / "ml_tasks" / NAME
    assert NAME in cli("task", "import", official.with_name(NAME[:-2]), "new").err
    assert cli("task", "import", official, "new", "--python", "no-such-python").status == 2
    assert not (tmp_path / "new").exists()
    assert cli("task", "import", official, "new").status == 0
    spec = load_task(tmp_path / "new").spec
    assert (spec.environment.conda, spec.sandbox.network) == ("mine", False)
    assert spec.description == 'Forget """this""".\n'
    (checkout / "workspace").rename(checkout / "gone")
    assert "setup.py --task" in cli("task", "import", official, "other").err
