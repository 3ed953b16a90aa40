"""What every outside program meets, through the `command` agent."""

import json
import secrets
import signal
import sys

import pytest
from outside.programs import (
    KEY,
    each_back_end,
    edit,
    ending,
    require,
    shell_program,
    steps,
    tokens,
    transcript,
)

from support import column, processes_with, rows, start, wait_until, write_task


@pytest.fixture
def run(cli, task, tmp_path):
    def run(script, *options, task=task):
        program = shell_program(tmp_path, script)
        return cli("run", task, "command", "--set", f"run={program}", *options)

    return run


@pytest.fixture
def marker():
    """A number of seconds to sleep, by which a test knows its own process from any other's."""
    return str(10**6 + secrets.randbelow(10**8))


def usage(**counts):
    return f"echo '{json.dumps({'type': 'usage'} | counts)}'"


@each_back_end
def test_it_has_the_network_and_its_key_and_nothing_else_of_ours(
    run, back_end, tmp_path, store, web, monkeypatch
):
    require(back_end)
    monkeypatch.setenv("ITS_KEY", KEY)
    monkeypatch.setenv("OTHER_KEY", "the-key-of-another-service")
    task = write_task(tmp_path / "held", files={"private/labels": "the labels"})
    (web.folder / "page").write_text("from the network")
    fetch = f"import urllib.request as r; print(r.urlopen('{web.url}/page').read())"
    script = f"""
        {edit(0.7)}
        python -c "{fetch}"
        echo "own: $ITS_KEY, other: ${{OTHER_KEY:-none}}."
        for file in {task}/private/labels {store}/runs/* {tmp_path}/cache/work/1000/repo/model.py
        do
            cat $file >/dev/null 2>&1 && echo "could read $file"
        done
        cat {tmp_path}/agent/agent.sh >/dev/null && echo "read itself"
        (echo >> $(command -v evaluate)) 2>/dev/null && echo "could write evaluate"
        echo "KEY = '$ITS_KEY'" >> model.py; evaluate
        true
    """
    options = ["--sandbox", back_end, "--set", "env=ITS_KEY", "--set", f"read={tmp_path}"]
    ran = run(script, "--steps", 2, *options, task=task)
    assert ran.status == 0, ran.err
    printed = transcript("output")
    assert all(text in printed for text in ("from the network", "read itself", "score: 0.7"))
    assert "own: [key from $ITS_KEY], other: none." in printed
    assert "could" not in printed
    assert "0.123" not in printed
    assert steps() == [(0, "ok", 0.7), (1, "rejected", None)]
    assert KEY not in str(rows("SELECT payload FROM events"))
    assert rows("SELECT sandbox, agent_isolation FROM runs") == [
        {"sandbox": back_end, "agent_isolation": "sandboxed"}
    ]


def test_the_harness_counts_the_steps(run):
    script = f"""
        evaluate
        {edit(0.7, "a first idea")}
        evaluate
        mkdir extra; echo 'A = 1' > extra/a.py; echo scratch > notes.txt; evaluate
        evaluate --restore 1; ls extra | wc -l; {edit(0.8)}
        {edit(0.9, "--parent 9")}; evaluate --parent 0
        {edit(1.0)}; echo "status $?"
    """
    assert run(script, "--steps", 4).status == 0
    assert steps() == [(0, "ok", 0.7), (1, "ok", 0.7), (1, "ok", 0.8), (0, "ok", 0.9)]
    assert column("SELECT idea FROM steps WHERE step = 1") == ["a first idea"]
    assert column("SELECT path FROM edits WHERE step = 2") == ["extra/a.py"]
    printed = transcript("output")
    assert "code of step 0, so no step" in printed
    assert "code of step 1, so no step" in printed
    assert "no editable text: notes.txt" in printed
    assert "The steps so far are 0 to 3." in printed
    assert printed.endswith("status 2")
    assert column("SELECT total_tokens FROM cost") == [None]


def test_what_is_not_an_edit_in_scope_is_a_rejected_step(run, task):
    script = f"""
        echo 'print(1)' >> train.py; {edit(0.6)}
        rm train.py; evaluate
        evaluate
        rm model.py; ln -s {task}/private/score.py model.py; evaluate
        rm model.py; mkfifo model.py; evaluate
        rm model.py; printf '\\377' > model.py; evaluate
        head -c 5000000 /dev/zero > model.py; evaluate
        evaluate --restore 3; ln -s {task}/private extra; {edit(0.7)}
    """
    assert run(script, "--steps", 8).status == 0
    assert [step[1] for step in steps()] == [*["rejected"] * 2, "ok", *["rejected"] * 4, "ok"]
    assert "'train.py' is protected" in transcript("output")
    assert column("SELECT DISTINCT path FROM edits") == ["model.py"]


def test_stopping_early_shows_and_continue_prompts_it_on(run):
    script = 'echo "VAL = 0.$FMLBENCH_STEPS_LEFT" >> model.py; evaluate'
    ran = run(script, "--steps", 3, "--name", "once", "--sandbox", "none")
    assert "stopped after 1 of 3 steps" in ran.err
    assert run(script, "--steps", 3, "--name", "on", "--set", "continue=true").status == 0
    ran = run("true", "--steps", 3, "--name", "never", "--set", "continue=true")
    assert "3 prompts in a row" in ran.err
    rates = rows("SELECT agent, completion_rate FROM step_rates")
    assert {r["agent"]: r["completion_rate"] for r in rates} == {"once": 1 / 3, "on": 1, "never": 0}


def test_no_output_can_bloat_or_break_the_log(run, store):
    script = f"""
        head -c 20000000 /dev/zero | tr '\\0' x; echo
        printf '\\377\\376\\n{{"type": []}}\\n{{"type": "usage", "input_tokens": -1}}\\n'
        python -c "print('{{\\"a\\":' * 100000)"
        {usage(input_tokens=2**62, output_tokens=1, step=2**62)}
        python -c "for _ in range(6000): print('y' * 20000, flush=True)"
        {edit(0.7)}
    """
    assert run(script, "--steps", 1).status == 0
    assert steps() == [(0, "ok", 0.7)]
    assert column("SELECT sum(length(text)) < 2100000 FROM transcripts") == [True]
    assert "left out, for its size" in transcript("gap")
    assert rows("SELECT step, input_tokens FROM llm_calls") == [{"step": 1, "input_tokens": None}]


def test_the_time_limit_interrupts_it_and_its_last_words_count(run, marker):
    script = f"""
        last() {{ {usage(input_tokens=5, output_tokens=2)}; exit 1; }}
        trap last INT
        setsid sleep {marker} &
        wait
    """
    ran = run(script, "--max-time", "8s")
    assert ran.status == 0, ran.err
    assert ending() == ("finished", "max_time")
    assert tokens()["input"] == 5
    assert not processes_with(marker)


def test_a_program_that_hangs_is_stopped(run, marker):
    ran = run(f"exec sleep {marker}", "--set", "patience=1")
    assert ran.status == 1
    assert "took no step for 1.0s" in ran.err
    assert not processes_with(marker)


def test_a_limit_on_tokens_needs_them_reported(run):
    ran = run(f"{edit(0.7)}; {edit(0.8)}", "--max-tokens", 100)
    assert ran.status == 1
    assert "--max-tokens cannot be kept" in ran.err
    assert steps() == [(0, "ok", 0.7)]


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_it_dies_with_the_harness_and_resumes_on_its_latest_code(cli, task, tmp_path, stop, marker):
    script = f"""
        if grep 'Step 1, from step 0: 0.3. lower'; then cat model.py; {edit(0.8)}
        else {edit(0.3, "lower")}; exec sleep {marker}; fi
    """
    program = shell_program(tmp_path, script)
    with start("run", task, "command", "--set", f"run={program}", "--steps", 2) as harness:
        wait_until(lambda: processes_with(marker))
        harness.send_signal(stop)
    wait_until(lambda: not processes_with(marker))
    assert ending()[0] == "interrupted"
    assert cli("resume", "latest").status == 0
    assert steps() == [(0, "ok", 0.3), (1, "ok", 0.8)]
    assert "VAL = 0.3" in transcript("output")
    assert cli("verify").status == 0


def test_a_script_runs_on_the_python_that_is_named(cli, task, tmp_path):
    (tmp_path / "agent.py").write_text("import duckdb, sys\nsys.exit('no luck')\n")
    ran = cli("run", task, "command", "--set", f"run={sys.executable} {tmp_path}/agent.py")
    assert ran.status == 1
    assert "exit status 1: no luck" in ran.err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "needs a program"),
        ("no-such-program", "no program 'no-such-program'"),
        ("sh toy/task.toml", "/toy/task.toml."),
        (__file__, "chmod +x"),
        ("ls && evaluate", "needs sh -c"),
    ],
)
def test_a_bad_command_is_refused(cli, task, line, message):
    ran = cli("run", task, "command", "--set", f"run={line}")
    assert ran.status == 2
    assert message in ran.err
