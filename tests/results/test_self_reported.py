"""Tasks with [result], through real runs."""

import pytest

from fmlbench import InputError, open_lab

from support import column, edit_task, model, rows, scripted_run, write_files, write_task

TRAIN = """\
import json, model
print("test score:", model.TEST)
json.dump({"val": model.VAL, "test": model.TEST}, open("results.json", "w"))
"""
RESULT = """[result]
adapter = "json"
val = { file = "results.json", key = "val" }
test = { file = "results.json", key = "test" }"""
TEST_STAGE = """\
import json
assert (score := json.load(open("results.json"))["test"]) > 0
print(json.dumps({"test": score}))
"""


@pytest.fixture
def task(tmp_path):
    files = {"repo/train.py": TRAIN, "repo/results.json": '{"val": 0.99, "test": 0.99}'}
    folder = write_task(tmp_path / "toy", files=files)
    edit_task(folder, '[score]\nrun = "python private/score.py"', RESULT)
    return folder


@pytest.fixture
def late_task(task):
    edit_task(task, "[result]", '[[stage]]\nrun = "python test.py"\nsplit = "test"\n[result]')
    edit_task(task, 'test = { file = "results.json"', 'test = { file = "-"')
    return write_files(task, {"repo/test.py": TEST_STAGE})


def test_the_agent_gets_the_validation_score_and_tracebacks_alone(task):
    crash = "import sys; print(0.123, file=sys.stderr)\n1 / 0"
    edits = [model(0.6, 0.123), model(0.6, "high"), model(0.6, before=crash)]
    good, untested, crashed = scripted_run(task, edits).steps
    assert (good.score, good.metrics, good.output) == (0.6, {"score": 0.6}, "")
    assert untested.valid
    assert 'File "model.py", line 2' in crashed.output
    assert "ZeroDivisionError" in crashed.output
    assert "0.123" not in crashed.output
    assert column("SELECT test_score FROM steps ORDER BY step") == [0.123, None, None]
    assert column("SELECT scoring FROM runs") == ["self_reported"]


def test_a_stale_linked_blocking_or_huge_file_is_no_result(task, tmp_path):
    outside = write_files(tmp_path, {"outside.json": '{"val": 1}'}) / "outside.json"
    tricks = {
        "pass": "no such file",
        f"os.symlink({str(outside)!r}, 'results.json')": "link",
        "os.mkfifo('results.json')": "no plain file",
        "open('results.json', 'w').truncate(2**26)": "larger than",
        "open('results.json', 'w')": "empty",
    }
    edits = [{"model.py": f"import os\n{trick}\nos._exit(0)"} for trick in tricks]
    for step, reason in zip(scripted_run(task, edits).steps, tricks.values(), strict=True):
        assert (step.status, reason in step.reason) == ("no_result", True)
    assert outside.exists()


def test_test_stages_run_for_the_baseline_and_the_selected_step(late_task):
    scripted_run(late_task, [model(0.6, 0.9), model(0.7, 0.3), model(0.7, 0.8)])
    assert column("SELECT test_score FROM steps ORDER BY step") == [None, 0.3, None]
    assert column("SELECT step FROM commands WHERE stage = 'stage-2' ORDER BY step") == [0, 2]
    assert rows("SELECT baseline_test, selected_test FROM performance") == [
        {"baseline_test": 0.4, "selected_test": 0.3}
    ]


def test_an_extended_run_tests_its_selected_step_unless_that_was_tested(late_task, tmp_path, cli):
    edits = [model(0.7, 0.3), model(0.6, 0.9), model(0.8, 0.5)]
    step = f"lab.step({edits!r}[len(lab.steps)])"
    write_files(tmp_path, {"mine.py": f"def search(lab):\n    while lab.steps_left: {step}\n"})
    assert cli("run", late_task, "mine.py", "--steps=1", "--sandbox=none").status == 0
    for steps, selected_test in ((2, 0.3), (3, 0.5)):
        assert cli("extend", "latest", f"--steps={steps}").status == 0
        counted = "SELECT selected_test FROM performance SEMI JOIN (FROM entries WHERE counted)"
        assert column(f"{counted} USING (run_id)") == [selected_test]
    tested = "SELECT step FROM commands WHERE stage = 'stage-2' AND NOT inherited ORDER BY step"
    assert column(tested) == [0, 1, 3]


def test_the_validation_result_is_not_taken_for_a_missing_test_result(late_task):
    edit_task(late_task, 'file = "-", key = "test"', 'file = "results.json", key = "val"')
    test = "import json, model\nif model.TEST:\n"
    test += "    json.dump({'val': model.TEST}, open('results.json', 'w'))"
    write_files(late_task, {"repo/test.py": test})
    scripted_run(late_task, [model(0.6, 0)])
    assert rows("SELECT baseline_test, test_score FROM runs JOIN steps USING (run_id)") == [
        {"baseline_test": 0.4, "test_score": None}
    ]


def test_a_test_score_beside_the_validation_score_is_no_metric_of_the_step(task):
    edit_task(task, '"json"', '"fml"')
    means = '{"set": {"means": {"val": model.VAL, "test": model.TEST}}}'
    train = f"import json, model\njson.dump({means}, open('results.json', 'w'))"
    lab = scripted_run(write_files(task, {"repo/train.py": train}), [model(0.6, 0.123)])
    assert lab.steps[0].metrics == {"score": 0.6}
    assert column("SELECT test_score FROM steps") == [0.123]


def test_an_interrupted_run_is_tested_when_it_is_resumed(late_task):
    with pytest.raises(KeyboardInterrupt), open_lab(late_task, steps=1) as lab:
        lab.step(model(0.6, 0.9))
        raise KeyboardInterrupt
    assert column("SELECT test_score FROM steps") == [None]
    with open_lab(resume="latest"):
        pass
    assert column("SELECT test_score FROM steps") == [0.9]


@pytest.mark.parametrize(("key", "feedback"), [("test_every_step = true", "val"), ("", "test")])
def test_every_step_can_be_tested_and_a_failing_test_stays_hidden(late_task, key, feedback):
    edit_task(late_task, "[result]", f"[result]\n{key}")
    lab = scripted_run(late_task, [model(0.6, 0.9), model(0.7, -1)], feedback=feedback)
    assert [(step.status, step.output) for step in lab.steps] == [("ok", "")] * 2
    assert column("SELECT test_score FROM steps ORDER BY step") == [0.9, None]


def test_a_number_before_dropped_output_is_not_taken_for_the_last(task):
    edit_task(task, RESULT, "[result]\nadapter = 'regex'\nval = {file = '-', key = 'v=(\\S+)'}")
    write_files(task, {"repo/train.py": "import model", "repo/model.py": "print('v=0.5')"})
    noisy = "print('v=0.9', 'x\\n' * 50_000, 'v=0.1', 'x\\n' * 99_000, {!r})"
    lab = scripted_run(task, [{"model.py": noisy.format(end)} for end in ("", "v=0.2")])
    assert [step.score for step in lab.steps] == [None, 0.2]


@pytest.mark.parametrize(
    ("adapter", "key", "written"),
    [
        ("json", "score", b'caf\xe9\n{"score": 0.75}\n'),
        ("jsonl", "score", b'caf\xe9\n{"score": 0.75}\n'),
        ("csv", "score", b"note,score\ncaf\xe9,0.75\n"),
        ("regex", r"score=(\S+)", b"caf\xe9 score=0.75\n"),
        ("fml", "score", b'caf\xe9\n{"score": 0.75}\n'),
        ("private/read.py:read", "", b"caf\xe9 0.75"),
    ],
)
def test_a_result_file_with_one_stray_byte_is_read(task, adapter, key, written):
    edit_task(task, RESULT, f"[result]\nadapter = '{adapter}'\nval = {{file = 'r', key = '{key}'}}")
    reader = "def read(text): return float(text.split()[-1])"
    # Of even and of odd length, since only the first could pass for UTF-16.
    contents = [written.replace(b"\xe9", stray) for stray in (b"\xe9", b"\x81", b"e\x81")]
    first, *edits = [{"model.py": f"open('r', 'wb').write({each!r})"} for each in contents]
    files = {"repo/train.py": "import model", "repo/model.py": first["model.py"]}
    lab = scripted_run(write_files(task, files | {"private/read.py": reader}), edits)
    assert [step.score for step in (lab.baseline, *lab.steps)] == [0.75] * 3


def test_a_function_of_the_users_reads_a_windows_file_in_a_dated_folder(task):
    table = "[result]\nadapter = 'private/read.py:read'\nval = {file = 'runs/*/log.txt'}"
    edit_task(task, RESULT, table)
    train = "import os, model\nos.makedirs('runs/today')\n"
    train += "open('runs/today/log.txt', 'w', encoding='utf-16').write(f'{model.VAL}\\r\\n')"
    reader = "from numpy import float32\ndef read(text):\n"
    reader += "    return {'score': float32(text), 'twice': 2 * float(text)}"
    files = {"repo/train.py": train, "repo/runs/old/log.txt": "1", "private/read.py": reader}
    good, bad = scripted_run(write_files(task, files), [model(0.25), model("secret")]).steps
    assert good.metrics == {"score": 0.25, "twice": 0.5}
    assert bad.reason == "runs/*/log.txt: reading it raised ValueError"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"json"', '"jsn"', "Did you mean json"),
        ('"json"', '"regex"', "needs one group"),
        ('"json"', '"private/none.py:read"', "Could not load"),
        ('key = "test"', 'key = "val"', "the same number"),
        ('val = { file = "', 'val = { file = "../', "inside the source"),
        ("[result]", "carry_mb = 1\n[result]", "resets the copy"),
        ("[source]", 'uses = ["../typo"]\n[source]', "typo, which is no folder"),
        ("[result]", 'split = "test"\n[result]', "come after"),
        ("[result]", '[score]\nrun = "x"\n[result]', "either"),
    ],
)
def test_a_wrong_result_table_is_refused(task, old, new, message):
    edit_task(task, old, new)
    with pytest.raises(InputError, match=message):
        scripted_run(task, [])
