"""Reading and analysing a store on Windows and macOS, which `elsewhere.py` stands in for."""

import json
import os
import shutil
import signal
import subprocess
import sys
import urllib.request
import zipfile
from pathlib import Path

import pytest

import fmlbench

from support import ROOT, model, scripted_run

EACH_COMMAND = """
import json, sys
import fmlbench
from fmlbench.cli import main

ended = []
for arguments in json.loads(sys.stdin.buffer.read()):
    sys.argv = ["fmlbench", *arguments]
    try:
        main()
    except SystemExit as exiting:
        ended.append(exiting.code or 0)
for use in (lambda: fmlbench.open_lab, lambda: fmlbench.run("fairness", "aide")):
    try:
        use()
    except fmlbench.FmlbenchError as error:
        print(error, file=sys.stderr)
print(json.dumps([ended, fmlbench.query("performance").num_rows]))
"""
IDEA = "λ → 学習"


def start_on(platform, script, **options):
    Path("script.py").write_text(script)
    latin = {"PYTHONIOENCODING": "cp1252", "PYTHONWARNDEFAULTENCODING": "1"}
    command = [sys.executable, Path(__file__).with_name("elsewhere.py"), platform, "script.py"]
    piped = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen(command, env=os.environ | latin, **piped | options)


def run_on(platform, commands):
    out, err = start_on(platform, EACH_COMMAND).communicate(json.dumps(commands).encode())
    assert b"Traceback" not in err, err.decode("cp1252")
    return *json.loads(out.splitlines()[-1]), out.decode(), err.decode("cp1252")


@pytest.fixture
def runs(task, store):
    """A finished run and an interrupted one. A copy of the store has the second finished too."""
    finished = scripted_run(task, [model(0.6)]).run_id
    with pytest.raises(KeyboardInterrupt), fmlbench.open_lab(task, steps=2, seed=1) as lab:
        lab.step(model(0.7, before=f"# {IDEA}\n" * 400), idea=IDEA)
        raise KeyboardInterrupt
    shutil.copytree(store, "longer")
    with fmlbench.open_lab(resume=lab.run_id, store="longer"):
        pass
    return finished, lab.run_id


def test_a_store_is_read_and_analysed_on_windows(runs, tiny_embedder):
    finished, interrupted = runs
    embedder = ["--embedder", tiny_embedder]
    commands = [
        ["runs"],
        ["query", "leaderboard", "--output", "board.csv"],
        ["query", "step_changes", "--output", "board.csv"],
        ["sql", "SELECT content FROM edits"],
        ["show", interrupted],
        ["show", interrupted, "--step", "1"],
        ["show", interrupted, "--step", "1", "--conversation"],
        ["show", finished, "--patch"],
        ["query", "diversity", "--run", finished, *embedder],
        ["embed", *embedder],
        ["report", "report.html", *embedder],
        ["exclude", finished, "--why", IDEA],
        ["export", "out"],
        ["verify"],
        ["verify", "out"],
        ["query", "performance", "--store", "out"],
        ["import", "fmlbench", "out", "--store", "second"],
        ["import", "fmlbench", "longer"],
    ]
    ended, rows, out, err = run_on("win32", commands)
    assert (ended, rows) == ([0] * len(commands), 2), err
    assert "\nWarning:" not in err
    assert f"+# {IDEA}" in out
    assert "1 extended" in out


@pytest.mark.parametrize("platform", ["win32", "darwin"])
def test_what_needs_linux_says_so_in_one_line(platform):
    commands = [
        ["run", "fairness", "random-search"],
        ["resume", "latest"],
        ["sweep", "demo"],
        ["task", "check", "fairness"],
        ["verify", "latest", "--rerun"],
        ["doctor"],
    ]
    ended, rows, _, err = run_on(platform, [*commands, ["run", "--help"], ["runs"]])
    assert (ended, rows) == ([1] * len(commands) + [0, 0], 0)
    assert err.count("needs Linux") == len(commands) + 2


def test_the_viewer_serves_on_windows(runs):
    script = "import sys, fmlbench.cli\nsys.argv[1:] = ['view', '--no-open']\nfmlbench.cli.main()"
    browser = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
    )
    with start_on("win32", script) as viewer:
        try:
            address = viewer.stdout.readline().decode().strip()
            assert address, viewer.stderr.read().decode("cp1252")
            assert runs[1] in browser.open(address).read().decode()
        finally:
            viewer.send_signal(signal.SIGINT)
        assert b"Traceback" not in viewer.communicate()[1]


def test_a_wheel_is_whole_when_the_checkout_has_no_links(tmp_path):
    checkout = tmp_path / "checkout"
    (checkout / "fmlbench").mkdir(parents=True)
    (checkout / ".ci").mkdir()
    for name in ("pyproject.toml", "README.md", ".ci/hatch_build.py", "fmlbench/__init__.py"):
        shutil.copy(ROOT / name, checkout / name)
    links = [path.name for path in (ROOT / "fmlbench").iterdir() if path.is_symlink()]
    for name in links:
        (checkout / "fmlbench" / name).write_text(f"../{name}")
        (checkout / name).mkdir()
        (checkout / name / "file").touch()
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel"]
    subprocess.run(build, cwd=checkout, check=True, capture_output=True)
    with zipfile.ZipFile(next((checkout / "dist").iterdir())) as wheel:
        held = {name for name in wheel.namelist() if name.startswith("fmlbench/")}
    assert held == {"fmlbench/__init__.py", *(f"fmlbench/{name}/file" for name in links)}
