"""A profile with a task file of its own."""

import pytest

from fmlbench import FmlbenchError, open_lab

from support import column, edit_task, model, rows, scripted_run, write_files, write_task

POINTER = '\n[profile.hard]\nfolder = "harder"\n'


def add_harder(task, pointer=POINTER, **fields):
    write_files(task, {"task.toml": (task / "task.toml").read_text() + pointer})
    fields = {"name": "toy", "extra": "[profile.hard]"} | fields
    return write_task(task / "harder", goal="min", baseline=(0.9, 0.8), **fields)


def test_run_and_sweep_take_the_profile_from_its_folder(task, tmp_path, cli):
    add_harder(task)
    sweep = 'tasks = ["toy"]\nagents = ["placebo"]\nsteps = 1\nprofile = "hard"\nstudy = "s"'
    write_files(tmp_path, {"study.toml": sweep})
    assert cli("run", task, "placebo", "--steps", 1, "--profile", "hard").status == 0
    assert cli("sweep", "study.toml").status == 0
    assert cli("confirm", "--all", "--seeds", 2).status == 0
    assert rows("SELECT DISTINCT task, profile, goal, baseline_val FROM runs") == [
        {"task": "toy", "profile": "hard", "goal": "min", "baseline_val": 0.9}
    ]
    assert column("SELECT count(DISTINCT task_version) FROM runs") == [1]
    assert "the baseline scores" not in cli("task", "check", task).out
    assert "0.9" in cli("task", "check", task, "--profile", "hard").out


def test_a_run_resumes_where_the_whole_task_has_moved(task, tmp_path):
    add_harder(task)
    with pytest.raises(KeyboardInterrupt), open_lab(task, profile="hard", steps=2) as lab:
        lab.step(model(0.7))
        raise KeyboardInterrupt
    with open_lab(task.rename(tmp_path / "moved"), resume=lab.run_id) as lab:
        lab.step(model(0.6))
        assert (lab.task.goal, lab.best.score) == ("min", 0.6)


def test_the_folder_is_no_part_of_the_other_profiles(task):
    scripted_run(task, [])
    add_harder(task)
    assert scripted_run(task, []).baseline.score == 0.5
    assert column("SELECT count(DISTINCT task_version) FROM runs") == [1]

    edit_task(task, 'path = "repo"', 'path = "repo"\noverlay = "."')
    with open_lab(task) as lab:
        assert [path for path in lab.paths() if path.startswith("harder")] == []


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"name": "other"}, 'needs name = "toy"'),
        ({"extra": ""}, r"and a \[profile.hard\]"),
        ({"pointer": POINTER + "timeout = 5"}, "`timeout` belongs in the task file in harder/"),
        ({"pointer": POINTER.replace("harder", "gone")}, r"gone/task\.toml"),
    ],
)
def test_a_folder_that_does_not_fit_is_refused(task, fields, said):
    add_harder(task, **fields)
    with pytest.raises(FmlbenchError, match=said):
        scripted_run(task, [], profile="hard")
