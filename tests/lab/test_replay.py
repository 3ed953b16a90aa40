"""What a resume checks, and what it answers from the log."""

import os
import textwrap
import venv

import pytest

from fmlbench import InputError, open_lab

from model_server import ModelServer
from support import ROOT, column, model, start, write_files, write_task


@pytest.fixture
def interrupted(task, tmp_path, cli):
    """Runs an agent with this body, and interrupts it at its end or where it calls `stop()`."""

    def run(body, *options):
        write_agent(tmp_path, body)
        (tmp_path / ".stop").touch()
        ran = cli("run", task, "mine.py", "--sandbox", "none", *options)
        assert ran.status == 130, ran.err
        (tmp_path / ".stop").unlink()

    return run


def write_agent(folder, body):
    stop = "def stop():\n    if os.path.exists('.stop'):\n        raise KeyboardInterrupt\n"
    search = textwrap.indent(f"{textwrap.dedent(body)}\nstop()\n", "    ")
    write_files(folder, {"mine.py": f"import os\n{stop}def search(lab):\n{search}"})


@pytest.mark.parametrize("second_step", ["lab.step({}, 1)", "lab.reject('no edit')"])
def test_another_parent_or_a_rejection_is_a_divergence(interrupted, tmp_path, cli, second_step):
    interrupted("lab.step({}); lab.step({})")
    write_agent(tmp_path, f"lab.step({{}}); {second_step}")
    ran = cli("resume", "latest")
    assert (ran.status, "step 2 has other code or another parent" in ran.err) == (1, True)


def test_a_changed_agent_is_named_and_an_unchanged_one_is_not(interrupted, tmp_path, cli):
    interrupted("lab.step({})")
    (tmp_path / ".stop").touch()
    unchanged = cli("resume", "latest")
    assert (unchanged.status, "Warning" in unchanged.err) == (130, False), unchanged.err
    (tmp_path / ".stop").unlink()
    write_agent(tmp_path, "lab.step({}); lab.step({})")
    changed = cli("resume", "latest")
    assert (changed.status, "the agent's code has changed" in changed.err) == (0, True)


def test_other_hardware_is_named(interrupted, tmp_path):
    interrupted("lab.step({})")
    another_machine = "import platform\nplatform.machine = lambda: 'other'"
    write_files(tmp_path, {"host/sitecustomize.py": another_machine})
    path = os.pathsep.join([str(tmp_path / "host"), str(ROOT)])
    resumed = start("resume", "latest", env=os.environ | {"PYTHONPATH": path})
    _, err = resumed.communicate()
    assert (resumed.returncode, "on other hardware" in err) == (0, True), err


def test_changed_packages_are_named(tmp_path, capfd):
    venv.create(tmp_path / "env", symlinks=True)
    task = write_task(tmp_path / "toy", extra='[environment]\ninterpreter = "../env/bin/python"')
    with pytest.raises(KeyboardInterrupt), open_lab(task):
        raise KeyboardInterrupt
    (packages,) = tmp_path.glob("env/lib/*/site-packages")
    write_files(packages, {"new-1.0.dist-info/METADATA": "Name: new\nVersion: 1.0\n"})
    with open_lab(resume="latest"):
        assert "the task's packages have changed" in capfd.readouterr().err


def test_a_logged_report_of_usage_is_matched_only_once(interrupted, cli):
    usage = "lab.record_usage(input_tokens=10, output_tokens=1)"
    interrupted(f"{usage}; stop(); {usage}")
    assert cli("resume", "latest").status == 0
    assert column("SELECT total_tokens FROM cost") == [22]


def test_a_failure_that_ended_an_attempt_is_not_replayed_by_a_later_one(task, tmp_path, cli):
    write_agent(tmp_path, "lab.step({}, idea=lab.recorded('note', lambda: open('note').read()))")
    assert "FileNotFoundError" in cli("run", task, "mine.py").err
    write_files(tmp_path, {"note": "at last", ".stop": ""})
    assert cli("resume", "latest").status == 130
    for name in ("note", ".stop"):
        (tmp_path / name).unlink()
    assert cli("resume", "latest").status == 0
    assert column("SELECT idea FROM steps") == ["at last"]


def test_what_happened_inside_a_recorded_call_answers_no_later_call(interrupted, cli):
    body = """
        def both(value):
            return f"{lab.ask('Hi')} {lab.recorded('inner', lambda: value)}"

        lab.step({}, idea=lab.recorded("outer", lambda: both("early")))
        stop()
        lab.step({}, idea=both("late"))
    """
    with ModelServer() as server:
        server.script = ["first", "second"]
        interrupted(body, *server.options)
        assert cli("resume", "latest").status == 0
    assert column("SELECT idea FROM steps ORDER BY step") == ["first early", "second late"]


def test_a_budget_that_is_spent_does_not_cut_the_replay_short(interrupted, tmp_path, cli):
    body = """
        lab.step({})
        lab.step({})
        open("reached", "a").write("x")
        lab.record_usage(step=1, input_tokens=200, output_tokens=0)
    """
    interrupted(body, "--max-tokens", 100)
    assert cli("resume", "latest").status == 0
    assert column("SELECT stop_reason FROM runs") == ["max_tokens"]
    assert (tmp_path / "reached").read_text() == "xx"


def test_a_loop_of_ones_own_draws_no_random_number_twice(task):
    with pytest.raises(KeyboardInterrupt), open_lab(task) as lab:
        lab.step(model(lab.rng.random()))
        following = lab.rng.random()
        raise KeyboardInterrupt
    with open_lab(resume="latest") as lab:
        assert lab.rng.random() == following


def test_a_finished_run_is_sealed_if_it_was_not_and_is_not_resumed(task, store):
    with open_lab(task) as lab:
        journal = store / f"runs/{lab.run_id}.jsonl"
        os.link(journal, "journal")
    # As a kill between the last event and the sealing leaves it.
    journal.with_suffix(".parquet").unlink()
    os.rename("journal", journal)
    with pytest.raises(InputError, match="has finished"), open_lab(resume="latest"):
        pass
    assert list(store.glob("runs/*")) == [journal.with_suffix(".parquet")]


def test_an_imported_run_and_one_without_transcripts_are_refused(interrupted, tmp_path, cli):
    interrupted("lab.step({})")
    assert cli("export", "bare", "--no-transcripts").status == 0
    assert cli("import", "fmlbench", "bare", "--store", "theirs").status == 0
    ran = cli("resume", "latest", "--store", "theirs")
    assert (ran.status, "came without transcripts" in ran.err) == (2, True), ran.err
    write_files(tmp_path, {"scores.csv": "agent,task,score\na,toy,0.5\n"})
    assert cli("import", "scores", "scores.csv", "--store", "sheet").status == 0
    ran = cli("verify", "--rerun", "latest", "--store", "sheet")
    assert (ran.status, "was not run by fmlbench" in ran.err) == (2, True), ran.err
