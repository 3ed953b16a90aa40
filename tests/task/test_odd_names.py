"""Names of folders and files that are not UTF-8, as from an old archive."""

import os

import fmlbench

from support import scripted_run, write_task

LATIN = os.fsdecode(b"caf\xe9")


def test_a_task_with_such_names_runs_and_can_be_run_again(tmp_path, cli, capfd):
    files = {f"repo/{LATIN}.txt": "0.75", f"private/{LATIN}": ""}
    task = write_task(tmp_path / LATIN, name="toy", files=files)
    read = {"model.py": f"VAL = TEST = float(open({LATIN + '.txt'!a}).read())"}
    lab = scripted_run(task, [read])
    assert lab.steps[0].score == 0.75
    assert "is not UTF-8, so a run cannot log it" in capfd.readouterr().err
    rerun = cli("verify", "--rerun", lab.run_id, "--task", task)
    assert rerun.status == 0, rerun.err


def test_a_file_with_such_a_name_is_not_offered_for_editing(tmp_path, capfd):
    task = write_task(tmp_path / "toy", files={f"repo/extra/{LATIN}.py": "X = 1"})
    with fmlbench.open_lab(task) as lab:
        assert list(lab.baseline.files) == ["model.py"]
    assert "not UTF-8, so agents cannot edit" in capfd.readouterr().err
