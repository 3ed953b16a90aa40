import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fmlbench import InputError
from fmlbench.task.loading import load_task

from support import column, edit_task, model, scripted_run, write_files, write_task


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[metric]", "[metric", "not valid TOML"),
        ('"repo"', "\u201crepo\u201d", "u201c"),
        ('"repo"', '"C:\\Users"', "single quotes"),
        ("timeout", "timout", "stage[1].timout is an unknown key. Did you mean timeout?"),
        ("timeout = 60", "timeout = -1", "stage[1].timeout"),
        ('goal = "max"', 'goal = "higher"', "'max' or 'min'"),
        ("worst = 0.0", "worst = 2", "no better than"),
        ("worst = 0.0", 'worst = "base"', "metric.worst"),
        ("[[stage]]", "[stage]", "write [[stage]]"),
        ('path = "repo"', 'path = "rep"', "source.path"),
        ('path = "repo"', 'path = "repo"\noverlay = ["repo", "gone"]', "source.overlay"),
        ('path = "repo"', 'pypi = "a==1"', "`sha256` go together"),
        ('["model.py",', '["modle.py",', "Did you mean model.py?"),
        ("[source]", 'suggested = ["train.py"]\n[source]', "no editable file"),
        ("[source]", 'context = ["trian.py"]\n[source]', "Did you mean train.py"),
        ("[source]", 'context = ["../private/score.py"]\n[source]', "no file of the source"),
        ("[score]", 'data = ["train"]\n[score]', "asks for the data 'train'"),
        ("[score]", "[profile.full]\nsetings = {}\n[score]", "profile.full.setings"),
    ],
)
def test_a_broken_task_file_gives_one_clear_message(task, cli, store, old, new, message):
    edit_task(task, old, new)
    ran = cli("run", task, "random-search")
    assert (ran.status, ran.out) == (2, "")
    assert message in ran.err
    assert not list(store.glob("runs/*"))


@given(data=st.data())
def test_any_damage_to_a_task_file_is_read_or_explained(tmp_path, cases, data):
    path = write_task(tmp_path / "toy") / "task.toml"
    text = path.read_bytes()
    at = data.draw(st.integers(0, len(text)))
    junk = data.draw(st.binary(max_size=3) | st.sampled_from([b"[", b"= 1\n", b"\n[a.b]\n"]))
    damaged = text[:at] + junk + text[at + data.draw(st.integers(0, 30)) :]
    line_start = text.rfind(b"\n", 0, at) + 1
    in_a_comment = text[:line_start] + b"# " + junk + b"\n" + text[line_start:]
    path.write_bytes(data.draw(st.sampled_from([damaged, in_a_comment])))
    try:
        assert load_task(path.parent).spec.metric.goal == "max"
        cases(read=path.read_bytes() != text, explained=False)
    except InputError as error:
        cases(read=False, explained=True)
        assert str(path) in str(error)


def version(task):
    lab = scripted_run(task, [])
    return column("SELECT task_version FROM runs WHERE run_id = ?", lab.run_id)[0]


@pytest.mark.parametrize("path", ["repo/train.py", "private/score.py", "labels.txt"])
def test_the_version_follows_every_file_that_may_decide_a_score(task, path):
    before = version(task)
    with (task / path).open("a") as file:
        file.write("# changed\n")
    assert version(task) != before


def test_the_version_follows_settings_but_not_place_or_form(task, tmp_path):
    before = version(task)
    moved = shutil.copytree(task, tmp_path / "elsewhere")
    resaved = "\ufeff# A comment\r\n" + (task / "task.toml").read_text().replace("\n", "\r\n")
    write_files(moved, {"task.toml": resaved, "README.md": "", "repo/__pycache__/a.pyc": ""})
    scripted_run(moved, [], store=moved / "results")
    assert version(moved) == before
    edit_task(task, "timeout = 60", "timeout = 61")
    assert version(task) != before


def test_a_source_that_encloses_the_task_leaves_the_judge_out(task):
    edit_task(task, 'path = "repo"', 'path = "."')
    for name in ("model.py", "train.py"):
        (task / "repo" / name).rename(task / name)
    assert scripted_run(task, []).paths() == ["model.py", "task.toml", "train.py"]


def test_overlays_are_laid_over_the_source_in_order(task, tmp_path):
    edit_task(task, 'path = "repo"', 'path = "repo"\noverlay = ["../first", "second"]')
    write_files(tmp_path / "first", model(0.6) | {"shared.py": ""})
    write_files(task / "second", model(0.7))
    lab = scripted_run(task, [])
    assert (lab.baseline.score, lab.paths()) == (0.7, ["model.py", "shared.py", "train.py"])


def test_the_source_arrives_byte_for_byte_whatever_git_would_do(tmp_path):
    files = {".gitattributes": "* text eol=crlf\n", ".gitignore": "*", "a.txt": "1\n2\r\n"}
    task = write_task(
        tmp_path / "toy", files={f"repo/{name}": text for name, text in files.items()}
    )
    step = scripted_run(task, [model(0.6, before="print(open('a.txt', 'rb').read())")]).steps[0]
    assert step.output == "b'1\\n2\\r\\n'\n"


def test_a_profile_changes_the_settings_that_the_stages_get(tmp_path, cli):
    task = write_task(
        tmp_path / "toy",
        extra="[profile.small]\nsettings = {n = 1}\n[profile.full]\nsettings = {n = 2}",
        files={
            "repo/model.py": "import json, os\n"
            "VAL = TEST = json.loads(os.environ['FMLBENCH_SETTINGS'])['n']"
        },
    )
    assert [scripted_run(task, [], profile=p).baseline.score for p in ("small", "full")] == [1, 2]
    assert "Did you mean full?" in cli("run", task, "random-search", "--profile", "ful").err


def test_a_baseline_that_fails_shows_why_and_starts_no_run(tmp_path, cli):
    task = write_task(tmp_path / "toy", files={"private/score.py": "import missing_module"})
    ran = cli("run", task, "random-search")
    assert (ran.status, "missing_module" in ran.err) == (1, True)
    assert column("FROM runs") == []


@pytest.mark.parametrize(
    "deep",
    ["a = " + "[" * 5000 + "]" * 5000, "a = " + "[" * 300 + "]" * 300, "a." * 2000 + "a = 1"],
    ids=["beyond the parser", "beyond the checks", "dotted keys"],
)
def test_deep_nesting_is_refused(task, cli, deep):
    edit_task(task, "[score]", f"[profile.small.settings]\n{deep}\n[score]")
    ran = cli("task", "setup", task)
    assert (ran.status, "more than 50 deep" in ran.err) == (2, True)
