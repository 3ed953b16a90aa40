"""`show --conversation`, `show --follow`, and the live displays on a real pseudo-terminal."""

import os
import pty
import signal
import termios
import threading
from contextlib import contextmanager, suppress

import pytest

import fmlbench
from fmlbench.store.activity import Activity
from fmlbench.store.activity_text import StageLines
from fmlbench.terminal import last_line

from model_server import ModelServer, Raw
from support import (
    column,
    journal_events,
    model,
    scripted_run,
    start,
    wait_until,
    write_files,
    write_task,
)

WAIT = {"retry-after": "30"}
HOSTILE = "\x1b]0;title\x07\x1b[2J\x1bc[bold]"
# Prints a line and a bar, waits for a file in the folder `gate`, and ends with a further line.
TRAINING = f"""
import os, sys, time
print("epoch 1" + {HOSTILE!r})
print("\\r10%\\r\\x1b[31m55% [/red]", end="", file=sys.stderr, flush=True)
while not os.path.exists(os.path.join({{gate!r}}, "open")):
    time.sleep(0.02)
print(file=sys.stderr)
print("epoch 2", " " * 3000)  # so long that the journal packs it
"""


@pytest.fixture
def gated(tmp_path):
    """A task, an agent whose one step waits, and the file that lets it go on."""
    (gate := tmp_path / "gate").mkdir()
    task = write_task(tmp_path / "toy", extra=f'[sandbox]\nread = ["{gate}"]\n')
    edit = model(0.7, 0.6, before=TRAINING.format(gate=str(gate)))
    (tmp_path / "agent.py").write_text(f"def search(lab):\n    lab.step({edit!r}, idea='Wait.')\n")
    return task, "agent.py:search", gate / "open"


@contextmanager
def watched(*arguments, terminal=False):
    """Starts the program, and yields it with a function that gives all it has printed so far."""
    ours, theirs = pty.openpty() if terminal else os.pipe()
    if terminal:
        termios.tcsetwinsize(theirs, (24, 100))
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100", "LINES": "24"}
    process = start(*arguments, stdout=theirs, stderr=theirs, env=environment)
    os.close(theirs)
    chunks = []

    def read():
        with suppress(OSError):  # a terminal's way to say that it has been closed
            while chunk := os.read(ours, 65536):
                chunks.append(chunk)

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    try:
        yield process, lambda: b"".join(chunks).decode(errors="replace")
    finally:
        process.terminate()
        process.wait()
        reader.join()
        os.close(ours)


def test_a_run_is_shown_live_on_its_terminal_and_to_those_who_follow_it(gated, store):
    task, agent, gate = gated
    with watched("run", task, agent, "--steps", 1, terminal=True) as (run, on_terminal):
        wait_until(lambda: ": 55% [/red]" in on_terminal())
        assert "step 1, stage stage-1, " in on_terminal()
        with watched("show", "latest", "--follow", terminal=True) as (impatient, seen):
            wait_until(lambda: ": 55% [/red]" in seen())
            impatient.send_signal(signal.SIGINT)
            assert impatient.wait() == 130
        assert "Stopped following" in seen()
        with watched("show", "latest", "--follow") as (follower, followed):
            wait_until(lambda: "epoch 1" in followed())
            gate.touch()
            assert (follower.wait(), run.wait()) == (0, 0)

    for text in (on_terminal(), seen(), followed()):
        assert not any(code in text for code in ("\x1b]0", "\x1b[2J", "\x1bc", "Traceback"))
    lines = followed().splitlines()
    assert lines[1:4] == [
        "step 0  ok: val 0.5000, test 0.4000 (baseline)",
        "step 1  starts from step 0: Wait.",
        "step 1  stage-1 | epoch 1\\x1bc[bold]",
    ]
    assert sorted(lines[4:6]) == ["step 1  stage-1 | 55% [/red]", "step 1  stage-1 | epoch 2"]
    assert lines[-2] == "step 1  ok: val 0.7000, test 0.6000"
    assert lines[-1].startswith("finished")


def test_the_baselines_last_line_is_shown(gated):
    task, agent, gate = gated
    write_files(task / "repo", model(0.5, before=TRAINING.format(gate=str(gate.parent))))
    with watched("run", task, agent, terminal=True) as (_, shown):
        wait_until(lambda: ": 55% [/red]" in shown())
    assert "step 0, stage stage-1, " in shown()


def test_following_ends_when_the_run_is_killed(gated, store):
    task, agent, _ = gated
    with watched("run", task, agent, "--steps", 1) as (run, _):
        wait_until(lambda: any(each.get("step") == 1 for each in journal_events(store)))
        with watched("show", "latest", "--follow") as (follower, followed):
            wait_until(lambda: "epoch 1" in followed())
            run.kill()
            assert follower.wait() == 1
    assert followed().splitlines()[-1].startswith("interrupted; 0 of 1 steps")


def test_a_sweeps_table_shows_the_error_that_is_being_waited_out(task, tmp_path):
    with ModelServer() as server:
        busy = {"error": {"message": f"Overloaded {HOSTILE}"}}
        server.answer = lambda said: Raw(503, busy, WAIT) if said == "Improve." else "Yes."
        (tmp_path / "agent.py").write_text("def search(lab):\n    lab.ask('Improve.')\n")
        (tmp_path / "sweep.toml").write_text(
            f'tasks = ["{task}"]\nsteps = 1\n[[entry]]\nagent = "agent.py:search"\n'
            f'model = "m"\nbase_url = "{server.url}"\n'
        )
        with watched("sweep", "sweep.toml", terminal=True) as (_, shown):
            wait_until(
                lambda: any("a reply from m" in x and "503" in x for x in shown().splitlines())
            )
    assert "\x1b[2J" not in shown()


def test_following_a_run_that_has_ended_lists_its_steps(task, cli):
    scripted_run(task, [model(0.6), {"model.py": "raise SystemExit(3)"}])
    ran = cli("show", "latest", "--follow")
    assert ran.status == 0
    assert [line.partition(" (")[0] for line in ran.out.splitlines()[2:4]] == [
        "step 1  ok: val 0.6000, test 0.6000",
        "step 2  crashed: `python train.py` exited with status 3",
    ]
    assert cli("show", "latest", "--follow", "--step", 1).status == 2
    assert cli("show", "latest", "--follow", "--patch").status == 2


def test_a_conversation_is_printed_as_harmless_text(task, cli):
    with ModelServer() as server:
        server.script = [f"Fine.\n[user] {HOSTILE}", "Later."]
        options = {"model": "m", "base_url": server.url, "price": "1,2", "steps": 3}
        with fmlbench.open_lab(task, **options) as lab:
            lab.ask("Improve it.", label="draft")
            lab.step(model(0.6))
            lab.step(model(0.7))
            lab.ask("And now?")
    lines = cli("show", "latest", "--step", 1, "--conversation").out.splitlines()
    assert lines[2:4] == ["[user]", "  Improve it."]
    assert lines[5].startswith("[reply] m, draft, 1,011 tokens in (300 cached), ")
    assert " USD" in lines[5]
    assert lines[6:8] == ["  Fine.", r"  [user] \x1b]0;title\x07\x1b[2J\x1bc[bold]"]
    assert "No model call" in cli("show", "latest", "--step", 2, "--conversation").out
    assert "Later." in cli("show", "latest", "--step", 3, "--conversation").out  # it never ended
    assert "has no step 4" in cli("show", "latest", "--step", 4, "--conversation").err
    assert cli("show", "latest", "--conversation").out.count("[reply]") == 2


@pytest.mark.parametrize(
    ("output", "shown"),
    [
        ("a\nb\n\n", "b"),
        ("a\r\nb\r\n", "b"),
        ("a\n\r 10%\r 20%\r    \r", " 20%"),
        ("\x1b[32mok\x1b[0m\n\x1b[A", "ok"),
        ("1/9\x08\x08\x082/9", "2/9"),
        ("a\u202eb", r"a\u202eb"),
        ("", ""),
    ],
)
def test_the_last_line_is_what_a_terminal_would_show(output, shown):
    assert last_line(output) == shown


def test_each_line_of_a_stage_is_given_once_and_a_gap_is_named():
    lines = StageLines()

    def new(output, printed):
        return lines.new(Activity(1, "stage train", 0, output=output, printed=printed))

    assert new("a\nsame\nha", 9) == ["a", "same"]
    assert new("a\nsame\nha", 9) == []
    assert new("me\nhalf\n", 12) == ["half"]
    assert new("far\n", 1016) == ["[... 1,000 characters ...]", "far"]
    assert lines.rest("a\nsame\nhalf\nlost\nfar\nsame\n", "error") == ["same", "error"]


def test_a_derived_run_names_its_origin_and_has_the_inherited_conversation(task, tmp_path, cli):
    (tmp_path / "agent.py").write_text(
        "def search(lab):\n"
        "    while True:\n"
        "        lab.step({'model.py': lab.ask(f'Step {len(lab.steps)}?')})\n"
    )
    with ModelServer() as server:
        server.answer = lambda _: "VAL = TEST = 0.75"
        cli("run", task, "agent.py:search", "--steps", 1, *server.options)
        (first,) = column("SELECT run_id FROM runs")
        assert cli("fork", first, "--step", 1, "--steps", 2).status == 0
        assert f"forked from run {first} after step 1." in cli("show", "latest").out
        assert cli("extend", first, "--steps", 2).status == 0
    assert f"It extends run {first}." in cli("show", "latest").out
    step = cli("show", "latest", "--step", 1).out
    assert "This run inherited the step." in step
    assert "Tokens: " in step
    assert "Step 0?" in cli("show", "latest", "--step", 1, "--conversation").out
