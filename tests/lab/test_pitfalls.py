"""Faults that users of other harnesses have met, each as the small input that shows it."""

import secrets

import pytest

from fmlbench import InputError, open_lab

from support import column, edit_task, model, processes_with, rows, scripted_run, write_task


def test_undecodable_output_is_kept_with_replacement_characters(task):
    lab = scripted_run(task, [model(0.6, before="import os; os.write(1, b'\\xff\\xfe')")])
    assert lab.steps[0].valid
    assert column("SELECT stdout FROM commands WHERE step = 1 AND stage = 'stage-1'") == [
        "\ufffd\ufffd"
    ]


@pytest.mark.parametrize(("then", "status"), [("", "ok"), ("time.sleep(600)", "timeout")])
def test_a_child_does_not_outlive_its_step(tmp_path, then, status):
    marker = secrets.token_hex(8)
    orphan = f"""
        import subprocess, sys, time
        sleeper = [sys.executable, "-c", "import time; time.sleep(600)", "{marker}"]
        subprocess.Popen(sleeper, start_new_session=True)
        {then}
    """
    with open_lab(write_task(tmp_path / "toy", timeout=3)) as lab:
        assert lab.step(model(0.6, before=orphan)).status == status
        assert processes_with(marker) == []


def test_a_hang_that_ignores_sigterm_and_floods_is_killed_and_cut(tmp_path):
    flood = """
        import signal
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        print("the start")
        while True:
            print("the end" * 1000)
    """
    lab = scripted_run(write_task(tmp_path / "toy", timeout=2), [model(0.6, before=flood)])
    (command,) = rows("FROM commands WHERE step = 1")
    assert (lab.steps[0].status, command["timed_out"], command["limit_hit"]) == (
        "timeout",
        True,
        "timeout",
    )
    assert command["stdout"].startswith("the start")
    assert "the end" in command["stdout"][-20:]
    assert len(command["stdout"]) < 140_000 < command["dropped_bytes"]


def test_what_is_not_a_number_is_no_result_and_zero_is_one(tmp_path):
    values = [
        "float('nan')",
        "float('inf')",
        "-float('inf')",
        "True",
        "None",
        "'0.9'",
        "10**400",
        "0",
    ]
    lab = scripted_run(
        write_task(tmp_path / "toy", baseline=(-1, -1)),
        [{"model.py": f"VAL = TEST = {value}"} for value in values],
    )
    assert [step.status for step in lab.steps] == ["no_result"] * 7 + ["ok"]
    assert (lab.best.number, lab.best.score) == (8, 0)
    assert rows("SELECT performance, best_step FROM performance") == [
        {"performance": 0, "best_step": 8}
    ]
    assert column("SELECT max(value) FROM scores") == [0]


def test_only_the_task_file_sets_the_goal(task):
    lab = scripted_run(task, [model({"score": 0.1, "goal": "min"})])
    assert lab.best.number == 0
    edit_task(task, 'goal = "max"', "")
    with pytest.raises(InputError, match=r"metric\.goal is missing"):
        scripted_run(task, [])


def test_an_earlier_result_is_not_taken_for_this_steps(task):
    lab = scripted_run(task, [model(0.9), {"model.py": "raise SystemExit(0)"}])
    assert [step.status for step in lab.steps] == ["ok", "no_result"]
    assert "nothing was written" in lab.steps[1].output


def test_a_results_file_in_the_source_is_not_a_result(tmp_path):
    task = write_task(tmp_path / "toy", files={"repo/result.json": '{"val": 1, "test": 1}'})
    assert scripted_run(task, [{"model.py": "raise SystemExit(0)"}]).steps[0].status == "no_result"


@pytest.mark.parametrize(
    ("name", "content", "told"),
    [
        ("results.json", "{}", "holds results.json"),
        ("result.json", "", "result.json (0 bytes)"),
        ("result.json", '{"val": 0.', "result.json (10 bytes)"),
        ("result.json", '{"val": {"other": 1}}', "score is missing"),
    ],
)
def test_a_missing_result_comes_with_its_reason(task, name, content, told):
    write = (
        f"import os; open(os.environ['FMLBENCH_OUT'] + '/{name}', 'w').write({content!r}); exit()"
    )
    step = scripted_run(task, [{"model.py": write}]).steps[0]
    assert (step.status, told in step.output) == ("no_result", True)


def test_an_edit_out_of_scope_is_rejected_before_anything_is_written(tmp_path):
    task = write_task(tmp_path / "toy", files={"repo/extra/sub/x.txt": ""})
    edit_task(task, '"extra/*.py"', '"extra/**"')
    (task / "repo/extra/link.py").symlink_to("../train.py")
    (task / "repo/extra/up").symlink_to(tmp_path)
    reasons = {
        "train.py": "protected",
        "new.py": "protected",
        "../x": "outside",
        "extra/../train.py": "outside",
        str(tmp_path / "x"): "outside",
        "extra/link.py": "goes through a link",
        "extra/up/x": "goes through a link",
        "extra/.GIT/config": "not a plain",
        "extra/./x": "not a plain",
        "extra/.git/config": "not a plain",
        "extra/a\\b": "not a plain",
        "extra/a\0": "not a plain",
        "": "not a plain",
        "extra/sub": "is a folder",
        "extra/sub/x.txt/y": "below a file",
        "extra/" + "n" * 300: "too long",
        "extra" + "/n" * 600: "too long",
    }
    lab = scripted_run(task, [model(0.9) | {path: "x"} for path in reasons])
    for step, reason in zip(lab.steps, reasons.values(), strict=True):
        assert (step.status, step.files) == ("rejected", lab.baseline.files)
        assert reason in step.output
    assert rows("FROM commands WHERE step > 0") == rows("FROM edits") == []
    assert not (tmp_path / "x").exists()


def test_deleting_a_protected_file_and_a_huge_file_are_rejected(task):
    lab = scripted_run(task, [{"train.py": None}, {"model.py": "#" * (4 * 2**20 + 1)}])
    assert [step.status for step in lab.steps] == ["rejected", "rejected"]
    assert "is protected" in lab.steps[0].reason
    assert "is larger than" in lab.steps[1].reason


def test_an_edit_that_the_work_tree_could_not_hold_is_rejected(tmp_path):
    task = write_task(tmp_path / "toy", files={"repo/extra/sub/table.bin": b"\xff"})
    edit_task(task, '"extra/*.py"', '"extra/**"')
    # A binary file is protected, whatever pattern it matches.
    refused = [
        ({"extra/sub/table.bin": "x"}, "'extra/sub/table.bin' is protected"),
        ({"extra/sub": "x"}, "'extra/sub' is a folder"),
        ({"extra/sub/table.bin/a": "x"}, "'extra/sub/table.bin/a' lies below a file"),
        ({"extra/a": "x", "extra/a/b": "x"}, "'extra/a' is a folder; 'extra/a/b' lies below a"),
        ({"extra/absent": None}, "'extra/absent' does not exist"),
        ({f"extra/{n}": "" for n in range(1002)}, "more than 1000 new files"),
    ]
    lab = scripted_run(task, [edit for edit, _ in refused])
    for step, (_, reason) in zip(lab.steps, refused, strict=True):
        assert step.status == "rejected", reason
        assert reason in step.reason
