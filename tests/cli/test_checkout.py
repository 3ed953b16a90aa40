"""`checkout`, its `run.sh`, and `try`."""

import shutil
import subprocess

from support import SCORE, TRAIN, edit_task, model, rows, scripted_run, write_task


def run_script(script, *options):
    return subprocess.run(
        [script, *map(str, options)], cwd="/", capture_output=True, text=True, check=False
    )


def test_a_checked_out_step_scores_as_it_did_wherever_it_lies(tmp_path, cli):
    task = write_task(
        tmp_path / "it's a $task",
        name="toy",
        extra="[profile.small]\n[profile.full]\nsettings = { bonus = 0.25 }\n",
        files={"repo/extra/old.py": "", "repo/data.bin": b"\xff\x00"},
    )
    conditions = """
        import json, os
        assert not os.path.exists("extra/old.py") and not os.path.exists("run.sh")
        assert (os.environ["FMLBENCH_SEED"], os.environ["OMP_NUM_THREADS"]) == ("7", "2")
        assert json.loads(os.environ["FMLBENCH_SETTINGS"]) == {"bonus": 0.25}
        from extra import new
        open("weights.txt", "x").write("w")
        print("training")
    """
    best = model(0.75, 0.625, conditions) | {"extra/old.py": None, "extra/new.py": ""}
    edits = [best, model(0.6), {"train.py": ""}, {"model.py": "raise SystemExit(3)"}]
    scripted_run(task, edits, seed=7, threads=2, profile="full")

    assert cli("checkout", "latest", "best").status == 0
    moved = (tmp_path / "best").rename(tmp_path / "a 'b' $c")
    assert (moved / "data.bin").read_bytes() == b"\xff\x00"
    assert [path.name for path in (moved / "extra").iterdir()] == ["new.py"]
    shutil.rmtree(tmp_path / "cache")
    ran = run_script(moved / "run.sh")
    assert (ran.returncode, ran.stdout) == (0, "val  score: 0.75\ntest score: 0.625\n"), ran.stderr
    assert "| training\n" in ran.stderr
    assert "has changed" not in ran.stderr
    assert (moved / "fmlbench-out/result.json").exists()
    assert (moved / "fmlbench-out/repo/weights.txt").read_text() == "w"

    # An edit of one's own counts, even of a protected file, and so does the task's new place.
    (moved / "train.py").write_text(TRAIN.replace("model.VAL", "0.875"))
    task = task.rename(tmp_path / "elsewhere")
    ran = run_script(moved / "run.sh", "--task", task, "--sandbox", "none")
    assert ran.stdout == "val  score: 0.875\ntest score: 0.625\n"
    assert "outside the sandbox" in ran.stderr
    assert len(rows("FROM runs")) == 1

    def checkout(folder, *options):
        return cli("checkout", "latest", folder, "--task", task, *options)

    assert "name it with --task" in cli("checkout", "latest", "x").err
    assert "is not empty" in checkout(moved).err
    assert "is a file" in checkout(moved / "model.py").err
    assert "part of the task" in checkout(task / "repo/best").err
    assert "was rejected" in checkout("x", "--step", 3).err
    assert "has no step 9" in checkout("x", "--step", 9).err
    assert not (tmp_path / "x").exists()
    assert "has no score" in checkout("crashed", "--step", 4).err
    ran = cli("try", "crashed", "--task", task)
    assert (ran.status, ran.out) == (1, "val  crashed: `python train.py` exited with status 3\n")


def test_a_changed_task_is_named_and_a_repositorys_own_run_sh_stays(tmp_path, cli):
    task = write_task(tmp_path / "toy", files={"repo/run.sh": "python train.py\n"})
    edit_task(task, 'run = "python train.py"', 'run = "sh run.sh"')
    scripted_run(task, [model(0.75)])
    (task / "private/score.py").write_text(SCORE.replace('{"score": v}', '{"score": v / 2}'))

    ran = cli("checkout", "latest", "best")
    assert "This differs: private/score.py" in ran.err
    assert "ours is fmlbench-run.sh" in ran.err
    assert (tmp_path / "best/run.sh").read_text() == "python train.py\n"
    ran = run_script(tmp_path / "best/fmlbench-run.sh")
    assert ran.stdout.startswith("val  score: 0.375\n")
    assert "the task has changed" in ran.stderr

    edit_task(task, '"model.py", "extra/*.py"', '"train.py"')
    assert "edits 'model.py', which is protected" in cli("checkout", "latest", "other").err


def test_a_self_reported_result_of_carried_stages_on_a_draw(tmp_path, cli):
    first = """\
import os, model
assert not os.path.exists("left")
open("left", "w")
drawn = open(os.environ["FMLBENCH_DATA"] + "/draw").read()
open(os.environ["FMLBENCH_OUT"] + "/carried", "w").write(str(model.VAL + int(drawn)))
"""
    second = """\
import os
assert not os.path.exists("left")
print("score:", open(os.environ["FMLBENCH_OUT"] + "/carried").read())
"""
    task = write_task(
        tmp_path / "toy",
        best=10,
        stage='data = ["draw"]\ncarry_mb = 1\n[[stage]]\nrun = "python second.py"\n',
        extra='[prepare]\nrun = "echo $FMLBENCH_DRAW > $FMLBENCH_DATA/draw"\ndraws = true\n',
        files={"repo/train.py": first, "repo/second.py": second},
    )
    edit_task(
        task,
        '[score]\nrun = "python private/score.py"',
        '[result]\nadapter = "regex"\nval = { file = "-", key = "score: (.*)" }',
    )
    scripted_run(task, [model(0.75)], draw=3)
    assert rows("SELECT val_score FROM steps") == [{"val_score": 3.75}]
    cli("checkout", "latest", "best")
    assert run_script(tmp_path / "best/run.sh").stdout.startswith("val  score: 3.75\n")


def test_an_imported_run_has_no_repository(tmp_path, cli):
    (tmp_path / "scores.csv").write_text("task,agent,score\nt,a,0.5\n")
    assert cli("import", "scores", "scores.csv").status == 0
    ran = cli("checkout", "latest", "best")
    assert ran.status == 2
    assert "was imported" in ran.err
