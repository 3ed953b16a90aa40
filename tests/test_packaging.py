import os
import subprocess
import sys
import zipfile

from support import ROOT


def test_the_wheel_holds_one_name_and_works_outside_the_checkout(task, tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path / "dist"]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next((tmp_path / "dist").iterdir())) as wheel:
        wheel.extractall(tmp_path / "site")
        assert {name.split("/")[0].split("-")[0] for name in wheel.namelist()} == {"fmlbench"}
        assert "fmlbench/tasks/fairness/private/score.py" in wheel.namelist()

    def installed(*arguments):
        env = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        done = subprocess.run([sys.executable, *arguments], env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert str(tmp_path) in installed("-c", "import fmlbench; print(fmlbench.__file__)")
    installed("-m", "fmlbench", "run", task, "random-search", "--steps", "1")
    assert "random-search" in installed("-m", "fmlbench", "query", "performance")
    assert "fairness" in installed("-m", "fmlbench", "tasks")
