import shutil

import pytest

from fmlbench import FmlbenchError, open_lab
from fmlbench.task.data import RawData
from fmlbench.task.loading import BUILT_IN_TASKS, find_task
from fmlbench.task.source import collect_source
from fmlbench.task.version import TaskVersion

from support import column, edit_task, model, scripted_run, write_files


def test_labels_in_a_linked_folder_are_part_of_the_version(task, tmp_path, capfd):
    (task / "private/labels").symlink_to(tmp_path / "labels")
    for label in ("0", "1"):
        write_files(tmp_path, {"labels/y.txt": label, "toy/score.log": label})
        scripted_run(task, [])
    assert column("SELECT count(DISTINCT task_version) FROM runs") == [2]
    assert "since this changed: private/labels/y.txt. " in capfd.readouterr().err


def test_a_scorer_that_changes_during_a_run_stops_it(task):
    with pytest.raises(FmlbenchError, match=r"score\.py changed"), open_lab(task) as lab:
        (task / "private/score.py").touch()
        assert lab.step(model(0.6)).valid
        write_files(task, {"private/score.py": """print('{"val": {"score": 1}}')"""})
        lab.step(model(0.6))
    assert column("SELECT status || steps_executed FROM step_rates") == ["interrupted1"]


def test_a_changed_expected_output_gives_a_new_version_and_baseline(task):
    scorer = "import json\nscore = {'score': float(open('private/expected.out').read())}\n"
    scorer += "print(json.dumps({'val': score, 'test': score}))"
    for expected in (0.25, 0.75):
        write_files(task, {"private/score.py": scorer, "private/expected.out": str(expected)})
        assert scripted_run(task, []).baseline.score == expected
    assert column("SELECT count(DISTINCT task_version) FROM runs") == [2]


def version_of(wanted):
    task = find_task(wanted)
    return str(TaskVersion(task, collect_source(task), RawData(task.spec, "small")))


@pytest.mark.parametrize(
    "edited",
    [
        "generalization/private/score.py",
        "generalization/repo/train.py",
        "_shared/repo/experiment.py",
    ],
)
def test_an_edited_copy_of_a_built_in_task_has_a_version_of_its_own(tmp_path, edited):
    """None of these files is editable, so none is in the built-in task's own version."""
    for name in ("generalization", "_shared"):
        shutil.copytree(BUILT_IN_TASKS / name, tmp_path / name)
    unedited = version_of(tmp_path / "generalization")
    with (tmp_path / edited).open("a") as file:
        file.write("print('edited')\n")
    assert version_of(tmp_path / "generalization") not in (version_of("generalization"), unedited)


def test_a_best_known_score_in_an_empty_profile_changes_no_version(task):
    edit_task(task, "[score]", "[profile.small]\n[profile.full]\n[score]")
    before = version_of(task)
    for table in ("[profile.small]", "[profile.full]"):
        edit_task(task, table, f"{table}\nbest_known = 0.9")
        assert version_of(task) == before
