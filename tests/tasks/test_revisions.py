"""A built-in task that behaves otherwise must have another `revision`. Run by `make test-tasks`.

A task's file in revisions/ has, for each revision, its version, digests of what the task declares
and shows, and the scores of its baseline at seed 0. Never change an entry: raise the revision, and
add the entry that the failure prints.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from fmlbench import open_lab
from fmlbench.digests import digest
from fmlbench.execution.machine import hardware
from fmlbench.task.loading import TASK_FILE, load_task
from fmlbench.task.patterns import is_listed
from fmlbench.task.requirements import requirement_lines
from fmlbench.task.version import deciding_settings
from fmlbench.task.walking import walk

from support import ROOT, rows

RECORDS = Path(__file__).with_name("revisions")


def processor():
    """Its model and its instructions, which together decide how sums are rounded."""
    lines = Path("/proc/cpuinfo").read_text().partition("\n\n")[0].splitlines()
    details = [line for line in lines if line.startswith(("model", "cache size", "flags"))]
    return f"{hardware()['cpu']} {digest(details)[:8]}"


def behaviour_of(task, profile):
    with open_lab(task.spec.name, profile=profile, steps=0, seed=0, draw=0) as lab:
        shown = {path: lab.read(path) for path in lab.paths() if "/" not in path}
        shown |= lab.baseline.files
    (run,) = rows("FROM runs")
    # Where the source's files are kept may change; what they hold is in `shown`.
    left_out = {"source": {"path", "overlay"}, "uses": True, "revision": True}
    left_out["context"] = True  # it is on record by itself, below
    declared = deciding_settings(task.spec, left_out)
    return {
        "version": run["task_version"],
        "declared": digest([declared, requirement_lines(task)])[:16],
        "shown": digest([sorted(lab.paths()), shown])[:16],
        "context": list(lab.task.context),
        "baseline": [run["baseline_val"], run["baseline_test"]],
    }


def test_a_task_behaves_as_its_revision_did(built_in, profile):
    task = load_task(built_in).at_profile(profile)
    name = built_in.name if task.folder == built_in else f"{built_in.name}-{profile}"
    revision, found = task.spec.revision, behaviour_of(task, profile)
    advice = (
        f"{name} does not behave as revision {revision} is on record to. Raise its "
        f"revision, and add this to its record: {json.dumps(found | {'on': processor()})}"
    )
    golden = json.loads((RECORDS / f"{name}.json").read_text())
    recorded = dict(golden.get(str(revision), {}))
    assert recorded, advice
    # Training amplifies rounding, so another kind of processor is held only to `elsewhere`:
    # three times the seeds' spread, or a small margin for a task that has none.
    # What is trained by the clock never repeats, so it is always held to that.
    repeats = recorded.pop("on") == processor() and not task.spec.has_cpu_budget
    allowed = 1e-9 if repeats else golden["elsewhere"]
    assert found.pop("baseline") == pytest.approx(recorded.pop("baseline"), abs=allowed), advice
    assert found == recorded, advice


def test_a_task_from_git_declares_what_its_revision_did(upstream):
    """This needs no clone, so the record has no scores. It has the revision of a task whose
    scorer is used, since a change there is a change here."""
    spec = upstream.spec
    overlays = {
        name: path.read_text()
        for folder in spec.source.folders
        for name, path in walk(upstream.place(folder))
        if not is_listed(spec.source.exclude, name)
    }
    owners = [upstream.place(folder).parent for folder in spec.uses]
    declared = deciding_settings(spec, {"source": {"overlay"}, "uses": True, "revision": True})
    found = {
        "declared": digest([declared, requirement_lines(upstream)])[:16],
        "overlays": digest(overlays)[:16],
        "uses": {f.name: load_task(f).spec.revision for f in owners if (f / TASK_FILE).exists()},
    }
    golden = json.loads((RECORDS / f"{spec.name}.json").read_text())
    assert found == golden.get(str(spec.revision)), (
        f"{spec.name} is not as revision {spec.revision} is on record to be. Raise its revision, "
        f"and add this to its record: {json.dumps(found)}"
    )


IDENTITIES = """
import json, fmlbench
from fmlbench.agents.loading.registry import find_agent, registered_agents
from fmlbench.task.data import RawData
from fmlbench.task.loading import find_task, registered_tasks
from fmlbench.task.source import collect_source
from fmlbench.task.version import TaskVersion

found = {name: find_agent(name).identity.hash for name in [*registered_agents(), "mine.py"]}
for task in map(find_task, registered_tasks()):
    if not task.spec.source.git:
        version = TaskVersion(task, collect_source(task), RawData(task.spec, "small"))
        found[task.spec.name] = str(version)
print(json.dumps([fmlbench.__file__, found]))
"""


def test_a_comment_in_every_python_file_changes_no_agent_and_no_task(
    tmp_path, user_cache, shared, monkeypatch
):
    monkeypatch.setenv("FMLBENCH_MIRROR", str(shared / "data"))
    copy = tmp_path / "copy"
    for name in ("fmlbench", "adapters", "tasks", "migrations", "queries"):
        shutil.copytree(ROOT / name, copy / name, symlinks=True)
    (copy / "mine.py").write_text("from fmlbench.agents.aide import search\n")

    def identities():
        env = os.environ | {"PYTHONPATH": str(copy)}
        printed = subprocess.check_output([sys.executable, "-c", IDENTITIES], cwd=copy, env=env)
        package, found = json.loads(printed)
        assert package.startswith(str(copy))
        return found

    before = identities()
    commented = [file for file in copy.rglob("*.py") if "method" not in file.parts]
    for file in commented:
        file.write_text(file.read_text() + "# A comment.\n")
    assert len(commented) > 250
    assert identities() == before
    editable = copy / "tasks/privacy/repo/method/trainer.py"
    editable.write_text(editable.read_text() + "# A comment, which agents are shown.\n")
    assert [name for name, found in identities().items() if found != before[name]] == ["privacy"]
