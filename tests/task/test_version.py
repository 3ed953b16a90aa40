import pytest

from fmlbench import FmlbenchError, open_lab

from support import column, model, scripted_run, write_files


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
