import errno
import os
import random
import signal
import subprocess
import sys
import time

import pytest

from fmlbench import FmlbenchError, InputError, open_lab

from disks import small_disk
from killing import steps_despite_kills, undisturbed_steps
from support import column, journal_events, model, rows, start, wait_until, write_files

AGENT = """\
import os, time

def search(lab):
    while lab.steps_left:
        number = len(lab.steps) + 1
        value = lab.recorded("reply", lambda: [open("paid", "a").write("x"), time.time()])[1]
        lab.record_usage(model="m", input_tokens=10 * number, output_tokens=1)
        if number == 3 and os.path.exists("raise"):
            raise ConnectionError
        if number == 3 and os.path.exists("hang"):
            time.sleep(600)
        lab.step({"model.py": f"VAL = TEST = {lab.rng.random()}  # {value}"}, lab.best)
"""
STATUS = "SELECT status || ' ' || steps_executed FROM step_rates"


@pytest.fixture
def failed_run(task, tmp_path, cli):
    """Two of four steps done."""
    write_files(tmp_path, {"mine.py": AGENT, "raise": ""})
    assert "fmlbench resume" in cli("run", task, "mine.py", "--steps", 4).err
    (tmp_path / "raise").unlink()


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_run_goes_on_with_nothing_repeated(task, tmp_path, store, cli, number):
    write_files(tmp_path, {"mine.py": AGENT, "hang": ""})
    with start("run", task, "mine.py", "--steps", 4) as running:
        wait_until(lambda: any(e.get("input_tokens") == 30 for e in journal_events(store)))
        assert column(STATUS) == ["running 2"]
        second_writer = cli("resume", "latest")
        assert (second_writer.status, "still running" in second_writer.err) == (1, True)
        os.kill(running.pid, number)
    assert column(STATUS) == ["interrupted 2"]
    (before,) = column("SELECT seconds FROM cost")
    (tmp_path / "hang").unlink()
    time.sleep(1)

    assert cli("resume", "latest").status == 0
    assert column(STATUS) == ["finished 4"]
    assert (tmp_path / "paid").read_text() == "xxxx"
    assert column("SELECT step FROM commands WHERE stage = 'score' ORDER BY seq") == [0, 1, 2, 3, 4]
    assert column("SELECT total_tokens FROM cost") == [104]
    (run,) = rows("FROM runs")
    assert before < run["seconds"] < (run["ended_at"] - run["started_at"]).total_seconds() - 0.9
    again = cli("resume", "latest")
    assert (again.status, "finished already" in again.err) == (0, True)


@pytest.mark.parametrize("seed", [1, 2])
def test_kills_at_random_moments_change_no_step(task, tmp_path, seed):
    expected = undisturbed_steps(task, tmp_path / "calm/store", seed, 14)
    rng = random.Random(seed)
    found, kills = steps_despite_kills(task, tmp_path / "rough/store", seed, 14, rng, most_kills=3)
    assert found == expected
    assert kills > 0


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ("lab.rng.random()", "0.25", "step 1 has other code"),
        ("while lab.steps_left", "if True", "it stopped after step 1"),
    ],
)
def test_an_agent_that_diverges_is_stopped_and_can_be_put_right(
    failed_run, tmp_path, cli, old, new, told
):
    write_files(tmp_path, {"mine.py": AGENT.replace(old, new)})
    ran = cli("resume", "latest")
    assert (ran.status, told in ran.err, column(STATUS)) == (1, True, ["interrupted 2"])
    write_files(tmp_path, {"moved.py": AGENT})
    assert cli("resume", "latest", "--agent", "moved.py").status == 0
    assert column(STATUS) == ["finished 4"]


def test_a_changed_task_is_refused_and_a_moved_one_is_not(failed_run, task, tmp_path, cli):
    write_files(task, {"private/labels": "new"})
    ran = cli("resume", "latest")
    assert (ran.status, "This differs: private/labels" in ran.err) == (1, True)
    (task / "private/labels").unlink()
    task.rename(tmp_path / "elsewhere")
    assert "--task" in cli("resume", "latest").err
    assert cli("resume", "latest", "--task", "elsewhere", "--sandbox", "none").status == 0
    assert column("SELECT status || ' ' || sandbox FROM runs") == ["finished none"]


@pytest.mark.parametrize("tail", [b'{"run_id": "', b"\0" * 100 + b'"}\n'])
def test_the_tail_that_a_power_cut_leaves_is_dropped(failed_run, store, cli, tail):
    with next(store.glob("runs/*.jsonl")).open("ab") as journal:
        journal.write(tail)
    assert (cli("resume", "latest").status, cli("verify").status) == (0, 0)
    assert column(STATUS) == ["finished 4"]


def test_damage_in_the_middle_of_a_journal_cuts_nothing(failed_run, store, cli):
    journal = next(store.glob("runs/*.jsonl"))
    journal.write_bytes(damaged := journal.read_bytes().replace(b"baseline_file", b"\0"))
    ran = cli("resume", "latest")
    assert (ran.status, journal.read_bytes()) == (1, damaged)
    assert "is not an event" in ran.err.partition("Error:")[2]


def test_failures_that_the_agent_got_past_are_replayed(task, tmp_path, cli):
    agent = """if True:
        import os

        def call(lab):
            lab.rng.gauss()
            if len(lab.steps) == 0 or os.path.exists("outage") and len(lab.steps) == 2:
                raise TimeoutError("slow")
            return os.urandom(4).hex()

        def search(lab):
            while lab.steps_left:
                try:
                    noise = lab.recorded("reply", lambda: call(lab))
                except TimeoutError as error:
                    if lab.steps:
                        raise
                    noise = error
                lab.step({"model.py": f"VAL = TEST = {lab.rng.gauss()}  # {noise}"})
    """
    write_files(tmp_path, {"mine.py": agent, "outage": ""})
    assert cli("run", task, "mine.py", "--steps", 3).status == 1
    (tmp_path / "outage").unlink()
    assert cli("resume", "latest").status == 0
    assert column(STATUS) == ["finished 3"]


def test_a_changed_journal_is_not_resumed(failed_run, store, cli):
    journal = next(store.glob("runs/*.jsonl"))
    journal.write_text(journal.read_text().replace('"val_score": 0.5,', '"val_score": 0.1,'))
    ran = cli("resume", "latest")
    assert (ran.status, "changed (step_ended)" in ran.err) == (1, True)


def test_a_loop_of_ones_own_goes_on_where_it_stopped(task, cli):
    def loop(lab, stop_at=None):
        while lab.steps_left:
            value = lab.recorded("reply", lambda: calls.append(1) or (lab.rng.random(), 1))
            assert isinstance(value, list)
            if len(lab.steps) == stop_at:
                raise KeyboardInterrupt
            lab.step(model(value[0] + lab.rng.randint(0, 10**12)), lab.best)
        return [(step.score, step.parent.number, step.files) for step in lab.steps]

    calls = []
    with pytest.raises(KeyboardInterrupt), open_lab(task, steps=4) as lab:
        loop(lab, stop_at=2)
    assert "open_lab(resume=" in cli("resume", "latest").err
    with pytest.raises(InputError, match="began with steps=4"), open_lab(resume="latest", steps=9):
        pass
    with open_lab(resume=lab.run_id) as lab:
        assert len(lab.steps) == 2
        resumed = loop(lab)
    assert len(calls) == 4
    with open_lab(task, steps=4) as lab:
        assert loop(lab) == resumed


def test_a_gap_in_a_batch_is_filled_and_is_no_crash(task, store, tmp_path):
    gate = tmp_path / "open"
    slow = model(
        0.7, before=f"import os, time\nwhile not os.path.exists('{gate}'): time.sleep(0.05)"
    )
    program = f"""\
import fmlbench
with fmlbench.open_lab({str(task)!r}, steps=2, workers=2, sandbox="none") as lab:
    lab.step_all([{slow}, {model(0.6)}])
"""
    with subprocess.Popen([sys.executable, "-c", program]) as running:
        wait_until(lambda: any(e.get("val_score") == 0.6 for e in journal_events(store)))
        running.kill()
    gate.touch()
    with open_lab(resume="latest") as lab:
        assert [step.score for step in lab.steps] == [0.7, 0.6]
    assert column("SELECT status FROM steps") == ["ok", "ok"]


def test_an_agent_cannot_swallow_the_harnesss_stop(task):
    with (
        pytest.raises(FmlbenchError, match=r"interrupted: .*score\.py changed"),
        open_lab(task) as lab,
    ):
        write_files(task, {"private/score.py": ""})
        for _ in range(2):
            try:  # noqa: SIM105
                lab.step(model(0.6))
            except BaseException:
                pass
    assert column("SELECT count(*) FROM events WHERE type = 'step_started' AND step = 1") == [1]
    assert column(STATUS) == ["interrupted 0"]


def test_misuse_of_recorded_is_named(task):
    with open_lab(task) as lab:
        with pytest.raises(TypeError, match="must be JSON"):
            lab.recorded("key", object)
        with pytest.raises(ValueError, match=r"outside lab\.recorded"):
            lab.recorded("key", lambda: lab.step({}))


@pytest.mark.parametrize("full", ["store", "cache"])
def test_a_full_disk_interrupts_and_spends_no_step(task, tmp_path, full):
    filler = tmp_path / full / "filler"
    bulky = model(0.7, before="#" * 20_000 + "\nopen('checkpoint', 'wb').write(bytes(500_000))")
    with small_disk(tmp_path / full):
        with pytest.raises(FmlbenchError, match="space"), open_lab(task, steps=2) as lab:
            lab.step(model(0.6))
            with pytest.raises(OSError) as filled:
                filler.write_bytes(bytes(5 * 2**20))
            assert filled.value.errno == errno.ENOSPC
            if full == "cache":  # room for the code, but not for what it writes
                os.truncate(filler, filler.stat().st_size - 100_000)
            lab.step(bulky)
        assert column(STATUS) == ["interrupted 1"]
        filler.unlink()
        with open_lab(resume="latest") as lab:
            lab.step(bulky)
        assert column("SELECT status FROM steps") == ["ok", "ok"]
