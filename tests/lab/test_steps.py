import dataclasses
import os
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

import fmlbench
from fmlbench import Candidate, open_lab
from fmlbench.diffs import unified_diff

from support import column, model, rows, scripted_run, write_files, write_task


def test_the_baseline_is_measured_once_for_each_seed(tmp_path):
    seeded = "import os\nVAL = TEST = 0.25 + int(os.environ['FMLBENCH_SEED'])\nprint(os.urandom(8))"
    task = write_task(tmp_path / "toy", files={"repo/model.py": seeded})
    first, again, other = (scripted_run(task, [], seed=seed).baseline for seed in (0, 0, 1))
    assert (first.score, other.score) == (0.25, 1.25)
    assert first.output == again.output != other.output


def test_a_step_is_laid_over_its_parent(task):
    with open_lab(task, steps=3) as lab:
        first = lab.step(
            {"extra/x.py": "X = 0.75", "model.py": "from extra.x import X\nVAL=TEST=X"}
        )
        second = lab.step({"extra/x.py": "X = 0.625"}, parent=first, idea="less")
        third = lab.step({"extra/x.py": None}, parent=second)
    assert [step.score for step in lab.steps] == [0.75, 0.625, None]
    assert (second.parent, second.idea, third.status) == (first, "less", "crashed")
    assert "ModuleNotFoundError" in third.output
    assert column("SELECT concat_ws(' ', step, path, change) FROM edits ORDER BY step, path") == [
        "1 extra/x.py add",
        "1 model.py modify",
        "2 extra/x.py modify",
        "3 extra/x.py delete",
    ]


@pytest.mark.parametrize(("goal", "best"), [("max", 2), ("min", 0)])
def test_best_follows_the_goal_and_takes_the_earliest(tmp_path, goal, best):
    lab = scripted_run(write_task(tmp_path / "toy", goal), [model(0.5), model(0.9), model(0.9)])
    assert lab.best.number == best


def test_nothing_of_one_step_reaches_the_next(task):
    litter = """
        import os
        for folder in (".git", "extra/.git", "deep/" * 500):
            os.system(f"mkdir -p {folder} && echo x > {folder}/x")
        for place in (".", os.environ["FMLBENCH_OUT"], os.environ["TMPDIR"]):
            open(place + "/left", "w").close()
        before = os.stat("train.py")
        open("train.py", "r+").write("raise 1/0#")
        os.utime("train.py", ns=(before.st_atime_ns, before.st_mtime_ns))
        os.chmod("deep", 0)
    """
    look = """
        import os
        places = (".", os.environ["FMLBENCH_OUT"], os.environ["TMPDIR"])
        print([sorted(os.listdir(place)) for place in places])
    """
    lab = scripted_run(task, [model(0.6, before=litter), model(0.7, before=look)])
    assert [step.score for step in lab.steps] == [0.6, 0.7]
    assert lab.steps[1].output == "[['model.py', 'train.py'], [], []]\n"


def test_no_test_score_reaches_the_agent(task):
    encoded = {"model.py": "VAL = 0.6\nTEST = 123456 / 1e6"}
    broken_on_test = [model(0.7, "word"), model(0.8, {"score": 0.9, "violation": "secret"})]
    lab = scripted_run(task, [encoded, *broken_on_test])
    seen = repr([dataclasses.asdict(step) for step in lab.steps]) + repr(lab.task)
    assert "0.123456" not in seen
    assert "only for the log" not in seen
    assert "only for the log" in str(column("SELECT stdout FROM commands WHERE step = 1"))
    assert [(step.status, step.output) for step in lab.steps] == [("ok", "")] * 3
    assert column("SELECT test_score FROM steps ORDER BY step") == [0.123456, None, None]


def test_test_feedback_shows_the_test_score_and_is_recorded(task):
    lab = scripted_run(task, [model(0.9, 0.1), model(0.1, 0.9)], feedback="test")
    assert (lab.best.number, lab.best.score) == (2, 0.9)
    assert column("SELECT feedback FROM performance") == ["test"]


def test_a_violation_has_no_score_and_says_why(task):
    step = scripted_run(task, [model({"score": 0.9, "violation": "too lazy"}, 0.9)]).steps[0]
    assert (step.status, step.valid, step.score) == ("violation", False, None)
    assert "too lazy" in step.output
    assert rows("SELECT val_score, test_score FROM steps") == [
        {"val_score": None, "test_score": None}
    ]


def test_a_quiet_stage_tells_only_the_type_and_place(tmp_path):
    task = write_task(tmp_path / "toy", stage="quiet = true")
    honest = {"model.py": "print('held-out')\nint('held' + '-out')"}
    forged = {"model.py": "raise type('held' + '_out', (Exception,), {})()"}
    first, second = scripted_run(task, [honest, forged]).steps
    assert "ValueError at model.py, line 2" in first.output
    assert "An exception at model.py, line 1" in second.output
    assert "held_out" not in second.output
    assert "'held-out'" not in first.output
    assert column("SELECT stdout FROM commands WHERE step = 1") == ["held-out\n"]


def test_a_stage_after_a_quiet_one_is_quiet(tmp_path):
    task = write_task(tmp_path / "toy", stage='quiet = true\n[[stage]]\nrun = "echo leaked"')
    assert scripted_run(task, []).baseline.output == ""
    assert column("SELECT stdout FROM commands WHERE stage = 'stage-2'") == ["leaked\n"]


def test_stages_get_an_allow_listed_environment(task, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-for-candidates")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    step = scripted_run(task, [model(0.6, before="import os; print(dict(os.environ))")]).steps[0]
    assert "sk-not" not in step.output
    assert "'CUDA_VISIBLE_DEVICES': '3'" in step.output


def test_unchanged_code_is_scored_but_not_in_silence(task):
    step = scripted_run(task, [{}]).steps[0]
    assert (step.score, "same as its parent" in step.output) == (0.5, True)
    assert column("SELECT unchanged FROM steps") == [True]


def test_step_all_runs_side_by_side_and_keeps_the_order(task):
    slow = model(0.9, before="import time; time.sleep(2)")
    with open_lab(task, steps=3, workers=2) as lab:
        given = [Candidate(slow, idea="slow"), {"files": model(0.9), "idea": "quick"}, model(0.2)]
        steps = lab.step_all([*given, model(1.0)])
    assert [(s.number, s.idea, s.score) for s in steps] == [
        (1, "slow", 0.9),
        (2, "quick", 0.9),
        (3, "", 0.2),
    ]
    assert column("SELECT step FROM steps ORDER BY ended_at")[-1] == 1
    assert lab.best.number == 1


def test_an_agent_cannot_overspend_even_if_it_catches_exceptions(task):
    with open_lab(task, steps=2) as lab:
        for _ in range(10):
            try:  # noqa: SIM105
                lab.step(model(0.6))
            except Exception:
                pass
        pytest.fail("the block should have ended")
    assert rows("SELECT status, stop_reason FROM runs") == [
        {"status": "finished", "stop_reason": "steps"}
    ]
    assert column("SELECT count(*) FROM steps") == [2]


def test_an_exception_fails_the_run_and_keeps_its_steps(task):
    with pytest.raises(ZeroDivisionError), open_lab(task) as lab:
        lab.step(model(0.6))
        print(1 / 0)
    assert column("SELECT status FROM runs WHERE error LIKE '%ZeroDivisionError%'") == ["failed"]
    assert column("SELECT val_score FROM steps") == [0.6]
    with pytest.raises(fmlbench.FmlbenchError, match="has ended"):
        lab.step(model(0.7))


def test_misuse_raises_and_spends_nothing(task):
    with open_lab(task, steps=1) as lab:
        with pytest.raises(TypeError, match="must be a str"):
            lab.step({"model.py": b"bytes"})
        with pytest.raises(ValueError, match="step of this run"):
            lab.step({}, parent=7)
        with pytest.raises(ValueError, match="step of this run"):
            lab.step({}, parent=dataclasses.replace(lab.baseline, files=model(0.9)))
        with pytest.raises(TypeError, match="cannot be changed"):
            lab.baseline.files["model.py"] = ""
        with pytest.raises(ValueError, match="input_token"):
            lab.record_usage(input_token=3)
        assert lab.steps_left == 1


def test_the_agent_can_read_the_repository_and_nothing_else(task):
    with open_lab(task) as lab:
        assert lab.paths() == ["model.py", "train.py"]
        assert lab.read("train.py") == (task / "repo/train.py").read_text()
        with pytest.raises(FileNotFoundError):
            lab.read("../private/score.py")
        assert (lab.task.metric, lab.task.goal) == ("score", "max")
        assert lab.task.commands == ("python train.py",)


def test_text_that_utf8_cannot_hold_is_logged_all_the_same(task):
    with open_lab(task, steps=2) as lab:
        lab.step(model(0.6), idea="half \ud800 a pair\x00")
        assert lab.step({"model.py": "# \ud800"}).status == "rejected"
    assert column("SELECT idea FROM steps WHERE step = 1") == ["half \ufffd a pair\x00"]


texts = st.lists(st.sampled_from(["a", "é", "\n", "\r\n", "\f", "--- ", "\\"]), max_size=12).map(
    "".join
)


@given(old=texts, new=texts)
def test_git_applies_every_diff(tmp_path, cases, old, new):
    write_files(tmp_path, {"f.py": old})
    diff = unified_diff("f.py", old, new)
    cases(changed=old and new and diff)
    if diff:
        apply = ["git", "apply", "--whitespace=nowarn"]
        plain = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
        subprocess.run(apply, input=diff.encode(), cwd=tmp_path, env=plain, check=True)
    assert (tmp_path / "f.py").read_bytes() == new.encode()
