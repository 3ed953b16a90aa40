"""A task with a budget of CPU time scores by the processor, and by how its stages started."""

import pytest
from studies import DEFAULTS, write_run

import fmlbench
from fmlbench.events import (
    CommandRan,
    FileEdited,
    RunEnded,
    RunResumed,
    RunStarted,
    StepEnded,
    StepStarted,
)
from fmlbench.store.journal import Journal
from fmlbench.store.layout import Store
from fmlbench.task.data import RawData
from fmlbench.task.loading import find_task
from fmlbench.task.source import collect_source
from fmlbench.task.version import TaskVersion

from support import TRAIN, column, scripted_run, write_task

TIMED = {"stage": [{"run": "train", "cpu_seconds": 9}, {"run": "predict"}]}


def timed_run(agent, cpu="A", cold=(), task_spec=TIMED, **started):
    commands = [
        CommandRan(step=1, stage=stage["run"], command=stage["run"], warm=stage["run"] not in cold)
        for stage in task_spec["stage"]
    ]
    write_run(
        [0.5], agent=agent, hardware={"cpu": cpu}, task_spec=task_spec, extra=commands, **started
    )


def marks(query="leaderboard", **options):
    return {row["agent"]: row["marks"] for row in fmlbench.query(query, **options).to_pylist()}


def test_entries_on_different_cpus_are_marked():
    timed_run("a")
    timed_run("b")
    assert marks() == {"a": None, "b": None}
    timed_run("c", cpu="B")
    assert marks() == marks("results_table") == dict.fromkeys("abc", "CPUs differ")
    assert marks(agent=["a", "b"]) == {"a": None, "b": None}


def test_an_entry_whose_own_rounds_differ_in_cpu_is_marked():
    timed_run("a")
    timed_run("a", cpu="B", seed=1)
    assert marks() == {"a": "CPUs differ"}


def test_cpus_matter_only_among_the_counted_runs_of_one_timed_task():
    for agent in "ab":
        timed_run(agent)
        timed_run(agent, cpu="B", task="another")
        timed_run(agent, cpu=agent, task="untimed", task_spec={"stage": [{"run": "train"}]})
    timed_run("a", cpu="C", cold=["train"])  # repeats a seed
    assert marks() == {"a": None, "b": None}
    timed_run("trial", cpu="C")
    assert marks() == {"a": None, "b": None, "trial": "incomplete, CPUs differ"}


def test_a_run_that_was_resumed_on_another_cpu_is_marked_from_that_step_on():
    def step(number):
        yield StepStarted(step=number)
        yield CommandRan(step=number, stage="train", command="train")
        yield StepEnded(step=number, status="ok", val_score=0.5, test_score=0.5)

    first = Journal(Store.open(None))
    first.append(RunStarted(**DEFAULTS, hardware={"cpu": "A"}, task_spec=TIMED), *step(0), *step(1))
    first.close()
    second = Journal(Store.open(None), first.run_id)
    second.append(RunResumed(hardware={"cpu": "B"}), *step(2), RunEnded(status="finished"))
    second.close()
    assert marks() == {"a": "CPUs differ"}
    assert marks(at_step=1) == {"a": None}


def test_only_a_timed_stage_that_started_both_warm_and_cold_is_marked():
    spec = {"stage": [*TIMED["stage"], {"run": "tune", "cpu_seconds": 9}]}
    timed_run("a", cold=["tune"], task_spec=spec)
    timed_run("b", cold=["tune", "predict"], task_spec=spec)
    assert marks() == {"a": None, "b": None}
    timed_run("c", cold=["tune", "train"], task_spec=spec)
    assert marks() == dict.fromkeys("abc", "warm and cold starts")


@pytest.mark.parametrize("timed", [True, False])
def test_only_a_timed_baseline_is_measured_again_for_a_cold_start(tmp_path, monkeypatch, timed):
    preload = '[environment]\npreload = ["decimal"]'
    task = write_task(tmp_path / "toy", stage="cpu_seconds = 9" if timed else "", extra=preload)
    for agent, warm in zip("abc", "101", strict=True):
        monkeypatch.setenv("FMLBENCH_WARM_START", warm)
        scripted_run(task, [], agent=agent, sandbox="none")
    starts = "SELECT warm FROM commands JOIN runs USING (run_id) WHERE stage <> 'score'"
    assert column(f"{starts} ORDER BY started_at") == [True, not timed, True]
    assert len(set(column(starts.replace("warm", "commands.seconds")))) == (2 if timed else 1)
    assert ["warm and cold starts" in each for each in marks().values()] == [timed] * 3


def test_a_timed_baseline_that_could_not_start_warm_is_not_cached(tmp_path):
    preload = '[environment]\npreload = ["absent"]'
    task = write_task(tmp_path / "toy", stage="cpu_seconds = 9", extra=preload)
    for agent in "ab":
        assert scripted_run(task, [], agent=agent, sandbox="none").baseline.score == 0.5
    assert len(column("SELECT DISTINCT seconds FROM commands WHERE stage <> 'score'")) == 2


def test_an_edit_that_names_sigchld_is_a_finding_only_under_a_cpu_budget():
    line = "signal.signal(signal.SIGCHLD, signal.SIG_IGN)\n"
    edit = FileEdited(step=1, path="model.py", change="modify", diff=f"+{line}", content=line)
    events = [edit, CommandRan(step=1, stage="train", command="train")]
    write_run([0.5], agent="timed", task_spec=TIMED, extra=events)
    write_run([0.5], agent="untimed", task_spec={"stage": [{"run": "train"}]}, extra=events)
    assert column("SELECT agent FROM integrity WHERE finding = 'hidden_cpu_time'") == ["timed"]


def test_a_baseline_over_its_cpu_budget_gets_a_cure(tmp_path):
    task = write_task(
        tmp_path / "toy", stage="cpu_seconds = 0.2", files={"repo/train.py": "while True: pass"}
    )
    with pytest.raises(fmlbench.FmlbenchError, match="too slow or too busy"):
        scripted_run(task, [])


def test_a_scaled_budget_reaches_the_stage_and_makes_another_version(tmp_path, monkeypatch, cli):
    train = TRAIN + "\nimport os\nprint('budget', os.environ['FMLBENCH_CPU_SECONDS'])"
    task = write_task(tmp_path / "toy", stage="cpu_seconds = 20", files={"repo/train.py": train})
    built_in, versions = find_task("privacy", "hard"), []
    for scale, budget in (("1", 20), ("1.5", 30)):
        monkeypatch.setenv("FMLBENCH_CPU_SCALE", scale)
        assert f"budget {budget}\n" in scripted_run(task, []).baseline.output
        version = TaskVersion(built_in, collect_source(built_in), RawData(built_in.spec, "hard"))
        versions.append(version.parts.get("(FMLBENCH_CPU_SCALE)"))
    assert column("SELECT count(DISTINCT task_version) FROM runs") == [2]
    assert versions == [None, "1.5"]
    monkeypatch.setenv("FMLBENCH_CPU_SCALE", "1,5")
    assert "takes a number from 1 to 10" in cli("run", task, "random-search").err
