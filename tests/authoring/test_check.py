"""`task new`, `check`, `setup` and `baseline`."""

import shutil

import pytest

from support import column, edit_task, model, scripted_run, write_files, write_task

PATCH = "--- a/model.py\n+++ b/model.py\n@@ -1,2 +1,2 @@\n-VAL = 0.5\n+VAL = 0.4\n TEST = 0.4\n"
BY_SEED = "import os\nVAL = TEST = [0.25, 0.5, None, 0.75][int(os.environ['FMLBENCH_SEED'])]"


def findings(ran):
    return [" ".join(line.split()) for line in ran.out.splitlines()]


def test_a_new_task_passes_its_check_and_is_never_overwritten(cli, tmp_path):
    assert cli("task", "new", "my task").status == 0
    checked = cli("task", "check", "my task")
    assert checked.status == 0
    assert {line.split()[0] for line in findings(checked)} == {"ok"}
    for said in ("deterministic", "a step takes", "executed or read: model.py", "edit wins"):
        assert said in checked.out
    edit_task(tmp_path / "my task", "quiet =", "quite =")
    assert cli("task", "new", "my task").status == 2
    misspelt = cli("task", "check", "my task")
    assert (misspelt.status, "stage[2].quite is an unknown key" in misspelt.err) == (2, True)


def test_check_names_noise_and_the_files_that_change_nothing(tmp_path, cli):
    files = {
        "repo/model.py": '"""Text."""\nfrom __future__ import annotations\nimport json, random\n'
        "import extra.idle\nVAL = TEST = random.random() / json.load(open('read.json'))",
        "repo/extra/idle.py": "class A:\n    def f(self): pass",
        "repo/extra/dead.py": "",
        "repo/read.json": "2",
        "repo/unread.json": "2",
    }
    task = write_task(tmp_path / "toy", files=files)
    edit_task(task, '"model.py",', '"model.py", "*.json",')
    ran = cli("task", "check", task)
    assert ran.status == 0
    for said in (
        "note repeat not deterministic",
        "ok editable executed or read: model.py, read.json",
        "note editable imported, but none of the functions is called: extra/idle.py",
        "note editable never executed or read: extra/dead.py, unread.json.",
    ):
        assert any(line.startswith(said) for line in findings(ran)), said


@pytest.mark.parametrize("stage", ["", "cpu_seconds = 20"])
def test_only_a_timed_task_has_the_clock_as_a_cause_of_noise(tmp_path, cli, stage):
    files = {"repo/model.py": "import random\nVAL = TEST = random.random() / 2"}
    ran = cli("task", "check", write_task(tmp_path / "toy", stage=stage, files=files))
    (said,) = (line for line in findings(ran) if line.startswith("note repeat"))
    assert ("by the clock" in said) == bool(stage)


def test_check_fails_where_a_stage_overwrites_the_edit_or_the_reference_loses(tmp_path, cli):
    files = {"repo/fixed.py": model(0.5)["model.py"], "private/reference.patch": PATCH}
    task = write_task(tmp_path / "toy", files=files)
    edit_task(task, "python train.py", "cp fixed.py model.py && python train.py")
    ran = cli("task", "check", task)
    assert (ran.status, "See above: editable, reference." in ran.err) == (1, True)


def test_check_shows_why_a_baseline_fails(tmp_path, cli):
    task = write_task(tmp_path / "toy", files={"repo/model.py": "import absent_module"})
    ran = cli("task", "check", task)
    assert (ran.status, "absent_module" in ran.out) == (1, True)


def test_setup_goes_on_past_a_failure_and_leaves_nothing_to_fetch(tmp_path, cli, web):
    digest = "2d711642b726b04401627ca9fbac32f5c8530fb1903cc4db02258717921a4881"  # of "x"
    declared = f'[[data]]\nname = "x"\nurl = "{web.url}/x"\nsha256 = "{digest}"'
    good = write_task(tmp_path / "good", extra=declared)
    bad = write_task(tmp_path / "bad", extra='[prepare]\nrun = "false"')
    write_files(web.folder, {"x": "x"})
    ran = cli("task", "setup", bad, good)
    assert (ran.status, "good is ready" in ran.out, "set up bad" in ran.err) == (1, True, True)
    shutil.rmtree(web.folder)
    assert scripted_run(good, []).baseline.valid
    assert web.requests == ["/x"]


def test_baseline_records_each_seed_once_and_is_no_run(tmp_path, cli):
    task = write_task(tmp_path / "toy", files={"repo/model.py": BY_SEED})
    assert cli("task", "baseline", task, "--seeds", 2).status == 0
    ran = cli("task", "baseline", task, "--seeds", 4, "--format", "json")
    assert [row["val_score"] for row in ran.json] == [0.25, 0.5, None, 0.75]
    assert "0.5000 ± 0.2500" in ran.err
    assert column("SELECT status FROM seed_scores ORDER BY seed") == ["ok", "ok", "no_result", "ok"]
    assert column("FROM runs") == []
    assert cli("verify").status == 0


def test_check_climbs_the_ladder_and_says_how_much_room_is_left(tmp_path, cli):
    def rung(score):
        return f"--- a/model.py\n+++ b/model.py\n@@ -2,0 +3 @@\n+VAL = TEST = {score}\n"

    def said():
        ran = cli("task", "check", task)
        lines = [line for line in findings(ran) if line.split()[1] in ("ladder", "room")]
        return ran.status, findings(ran)[0], lines

    task = write_task(tmp_path / "toy")
    _, version, lines = said()
    assert lines == []
    ladder = task / "private/ladder/small"
    write_files(ladder, {"01-first.patch": rung(0.6), "02-second.patch": rung(0.85)})
    edit_task(task, "[score]", "[profile.small]\nbest_known = 0.85\n[score]")
    room = "ok room the baseline scores 0.4, and the best known edit 0.85, which leaves 25% of "
    climbed = [
        "ok ladder 01-first: 0.6 on validation, 0.6 on test",
        "ok ladder 02-second: 0.85 on validation, 0.85 on test",
    ]
    assert said() == (0, version, [*climbed, room + "the way to 1"])
    write_files(ladder, {"03.patch": rung(0.7), "04.patch": rung(0.3), "05.patch": rung(0.9)})
    status, _, lines = said()
    assert (status, [line.split()[0] for line in lines[2:5]]) == (1, ["note", "problem", "ok"])
    assert "scores 0.9, and profile.small.best_known is 0.85" in lines[5]


def test_check_wants_ample_wall_time_beside_a_budget_of_cpu_time(tmp_path, cli):
    ran = cli("task", "check", write_task(tmp_path / "toy", stage="cpu_seconds = 20"))
    assert "a busy machine could time stage-1 out" in " ".join(findings(ran))
