"""Small real tasks and helpers for the tests and benchmarks."""

import json
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import psutil

import fmlbench
from fmlbench.task.loading import BUILT_IN_TASKS, load_task

ROOT = Path(__file__).resolve().parent.parent
EMBEDDER = "FacebookAI/roberta-base"
FMLBENCH = [sys.executable, "-m", "fmlbench"]

# A shell's `&` makes us, and so every program that we start, ignore the Ctrl-C that tests send.
signal.signal(signal.SIGINT, signal.default_int_handler)

TASK_FILE = """\
name = "{name}"
description = "Report a number."
editable = ["model.py", "extra/*.py"]

[source]
path = "repo"

[metric]
name = "score"
goal = "{goal}"
best = {best}
worst = {worst}

[[stage]]
run = "python train.py"
timeout = {timeout}
{stage}
[score]
run = "python private/score.py"
{extra}"""

TRAIN = """\
import json, os, model
with open(os.environ["FMLBENCH_OUT"] + "/result.json", "w") as file:
    json.dump({"val": model.VAL, "test": model.TEST}, file)
"""

# It believes the candidate, so that a test can choose every score.
SCORE = """\
import json, os
with open(os.environ["FMLBENCH_OUT"] + "/result.json") as file:
    result = json.load(file)
print("only for the log:", result)
print(json.dumps({k: v if isinstance(v, dict) else {"score": v} for k, v in result.items()}))
"""


def write_files(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def model(val, test=None, before=""):
    """The edit that runs `before` and then scores `val` and `test`."""
    test = val if test is None else test
    return {"model.py": f"{textwrap.dedent(before)}\nVAL = {val!r}\nTEST = {test!r}\n".lstrip()}


def built_in_names(*, from_git=False):
    """The built-in tasks whose source is, or is not, a git repository. CI cannot fetch one."""
    folders = sorted(path.parent for path in BUILT_IN_TASKS.glob("*/task.toml"))
    return [each.name for each in folders if bool(load_task(each).spec.source.git) == from_git]


def write_task(folder, goal="max", baseline=(0.5, 0.4), files=None, **fields):
    best, worst = (1.0, 0.0) if goal == "max" else (0.0, '"baseline"')
    defaults = {"name": folder.name, "best": best, "worst": worst, "timeout": 60}
    toml = TASK_FILE.format(**defaults | {"goal": goal, "stage": "", "extra": ""} | fields)
    standard = {
        "task.toml": toml,
        "repo/model.py": model(*baseline)["model.py"],
        "repo/train.py": TRAIN,
        "private/score.py": SCORE,
    }
    return write_files(folder, standard | (files or {}))


def edit_task(folder, old, new):
    path = folder / "task.toml"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def scripted_run(task, edits, **options):
    """A finished run whose steps are these edits, each made on the baseline."""
    with fmlbench.open_lab(task, **{"steps": len(edits)} | options) as lab:
        for edit in edits:
            lab.step(edit)
    return lab


def rows(statement, *values, store=None, **options):
    with fmlbench.connect(store, **options) as db:
        return db.sql(statement, params=values).to_arrow_table().to_pylist()


def column(statement, *values, **options):
    return [next(iter(row.values())) for row in rows(statement, *values, **options)]


def start(*arguments, **options):
    """The real program, in a process group of its own."""
    piped = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [*FMLBENCH, *map(str, arguments)]
    return subprocess.Popen(command, start_new_session=True, **piped | options)


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


def journal_events(store):
    """The events of unfinished runs. A finished one keeps its journal for a moment once sealed."""
    journals = [
        each for each in store.glob("runs/*.jsonl") if not each.with_suffix(".parquet").exists()
    ]
    lines = [line for path in journals for line in path.open("rb")]
    return [json.loads(line) for line in lines if line.endswith(b"\n")]


def processes_with(marker):
    return [p for p in psutil.process_iter(["cmdline"]) if marker in (p.info["cmdline"] or [])]


def controls(task_folder):
    """The patches of a `hard` task that show what its ladder's gain does not come from."""
    return sorted(task_folder.glob("private/controls/*.patch"))
