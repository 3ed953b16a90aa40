"""`extend` and `fork`: what is inherited is neither run nor paid for again, nor counted twice."""

import os
import re
import zlib
from itertools import count

import pytest
from draws.drawn import write_drawn

import fmlbench

from model_server import ModelServer, Raw, asks_for_an_edit, scoring, shell_task
from support import column, edit_task, model, rows, scripted_run, write_files

STRATEGIES = {
    "adaptive-search": ["--set=window=2", "--set=min_slope=1"],
    "ai-scientist": [],
    "ai-scientist-v2": [],
    "aide": [],
    "aira": [],
    "autoresearch": [],
    "breadth": [],
    "fm-agent": ["--set=cold_start=4"],
    "openevolve": ["--set=migration_interval=1"],
    "placebo": [],
    "random-search": [],
}
QUICK = ("--sandbox=none", "--price=1,1")


def by_prompt(prompt):
    """A reply that follows from the prompt, whatever budget that names."""
    mark = zlib.crc32(re.sub(r"Experiments left: \d+|\d+(\.\d+)? s\b", "", prompt).encode())
    outcome = None if mark % 4 == 0 else mark % 97 / 100
    return scoring(outcome, mark) if asks_for_an_edit(prompt) else f"Note {mark}"


@pytest.fixture
def server():
    with ModelServer() as server:
        server.answer = by_prompt
        yield server


@pytest.fixture
def toy(tmp_path):
    return shell_task(tmp_path / "toy")


@pytest.fixture
def made(cli):
    """Gives a command that must succeed, and returns the run that it made."""

    def make(*arguments):
        ran = cli(*arguments)
        assert ran.status == 0, ran.err
        return re.search(r"^Run (\w+):", ran.err, re.MULTILINE)[1]

    return make


def steps_of(run):
    return rows(
        "SELECT step, parent_step, idea, status, val_score, code_hash FROM steps "
        "WHERE run_id = ? ORDER BY step",
        run,
    )


@pytest.mark.parametrize("agent", STRATEGIES)
def test_a_strategy_goes_on_from_its_own_steps_and_from_a_stranger_s(
    agent, toy, server, made, store
):
    asking = () if agent in ("placebo", "random-search") else server.options
    first = made("run", toy, agent, "--steps=6", *STRATEGIES[agent], *asking, *QUICK)
    sealed = (store / f"runs/{first}.parquet").read_bytes()
    longer = made("extend", first, "--steps=10")

    assert len(steps_of(longer)) == 10
    assert steps_of(longer)[:6] == steps_of(first)
    assert (store / f"runs/{first}.parquet").read_bytes() == sealed
    assert rows(
        "SELECT (SELECT count(*) FROM llm_calls) AS calls, "
        "(SELECT coalesce(min(step), 7) FROM llm_calls WHERE run_id = $1) AS first_call, "
        "(SELECT min(step) FROM commands WHERE run_id = $1 AND NOT inherited) AS first_command",
        longer,
    ) == [{"calls": len(server.prompts), "first_call": 7, "first_command": 7}]

    stranger = made("run", toy, "random-search", "--steps=3", "--seed=1", "--sandbox=none")
    fork = made("fork", stranger, "--step=3", "--steps=6", f"--agent={agent}", *asking)
    assert len(steps_of(fork)) == 6
    assert steps_of(fork)[:3] == steps_of(stranger)


def test_aide_extended_twice_or_forked_has_the_steps_of_one_long_run(toy, server, made, cli):
    options = (*server.options, *QUICK)
    whole = made("run", toy, "aide", "--steps=10", "--name=whole", *options)
    calls_of_the_whole = len(server.prompts)
    longer = made("run", toy, "aide", "--steps=6", *options)
    for steps in (8, 10):
        longer = made("extend", longer, f"--steps={steps}")
    assert steps_of(longer) == steps_of(whole)
    assert len(server.prompts) == 2 * calls_of_the_whole

    board = cli("query", "leaderboard", "--format=json").json
    assert [(row["agent"], row["runs"], row["left_out"], row["budget"]) for row in board] == [
        ("aide", 1, 0, "10 steps"),
        ("whole", 1, 0, "10 steps"),
    ]
    assert sorted(column("SELECT state FROM entries")) == ["extended"] * 2 + ["finished"] * 2
    paid = server.count["input_tokens"] + server.count["output_tokens"]
    assert column("SELECT sum(total_tokens) FROM cost") == [paid]
    own_and_whole = column("SELECT whole_cost_usd FROM cost WHERE run_id IN (?, ?)", longer, whole)
    assert own_and_whole[0] == pytest.approx(own_and_whole[1], rel=0.01)
    assert column("SELECT steps_executed FROM step_rates WHERE run_id = ?", longer) == [10]
    at_half = fmlbench.query("step_rates", run=[longer, whole], at_cost=own_and_whole[0] / 2)
    assert at_half["steps_executed"].to_pylist() == [5, 5]

    fork = made("fork", longer, "--step=7", "--steps=10")
    assert steps_of(fork) == steps_of(whole)
    assert rows("SELECT forked_from, forked_at FROM runs WHERE run_id = ?", fork) == [
        {"forked_from": longer, "forked_at": 7}
    ]
    marks = {row["agent"]: row["marks"] for row in rows("FROM leaderboard")}
    assert sorted(marks)[1].startswith("aide [forked at step 7 of aide with local-model (")
    assert ["forked" in marks[agent] for agent in sorted(marks)] == [False, True, False]


@pytest.mark.parametrize("step", [2, 3])
def test_after_a_fork_every_step_comes_from_the_new_model(step, toy, server, made):
    """Three islands propose together, so step 3 was proposed before step 2 had ended."""
    first = made("run", toy, "openevolve", "--steps=6", *server.options, *QUICK)
    marks = count()
    server.answer = lambda _: scoring(0.7, f"of the other model {next(marks)}")
    fork = made("fork", first, f"--step={step}", "--steps=6", "--model=other-model")
    assert steps_of(fork)[:step] == steps_of(first)[:step]
    assert ["other model" in each["idea"] for each in steps_of(fork)[step:]] == [True] * (6 - step)
    assert column("SELECT DISTINCT model FROM llm_calls WHERE run_id = ?", fork) == ["other-model"]


@pytest.mark.parametrize("agent", ["autoresearch", "aide", "openevolve", "fm-agent", "aira"])
def test_another_agent_builds_on_what_it_inherits(agent, toy, made):
    with fmlbench.open_lab(toy, steps=8, sandbox="none") as lab:
        for value in range(8):
            lab.step({"model.py": f"VAL=0.{value + 2}\nRISK=0.1\n"})
    fork = made("fork", lab.run_id, "--step=8", "--steps=11", "--agent", agent, "--model=mutator")
    assert any(each["parent_step"] for each in steps_of(fork)[8:])
    longer = made("extend", fork, "--steps=12")
    assert steps_of(longer)[:11] == steps_of(fork)


def test_an_interrupted_extension_resumes_and_the_shorter_run_counts_until_then(
    toy, server, made, cli
):
    first = made("run", toy, "aide", "--steps=2", *server.options, *QUICK)
    server.script = [Raw(401)]
    assert cli("extend", first, "--steps=4").status == 1
    assert column("SELECT run_id FROM entries WHERE counted") == [first]
    assert "extended already" in cli("extend", first, "--steps=5").err
    longer = made("resume", "latest")
    assert len(steps_of(longer)) == 4
    assert column("SELECT run_id FROM entries WHERE counted") == [longer]


def test_a_limit_holds_for_the_longer_run_as_a_whole(toy, server, made, cli):
    first = made("run", toy, "breadth", "--steps=9", "--max-tokens=1", *server.options, *QUICK)
    assert "larger --max-tokens" in cli("extend", first, "--steps=9").err
    (spent,) = column("SELECT total_tokens FROM cost")
    longer = made("extend", first, "--steps=9", f"--max-tokens={spent + 1}")
    assert (len(steps_of(first)), len(steps_of(longer))) == (1, 2)


def test_a_longer_run_is_confirmed_and_runs_no_confirmation_twice(task, tmp_path, made):
    agent = (
        "def search(lab):\n    while lab.steps_left:\n"
        "        lab.step({'model.py': 'VAL = TEST = 0.9'})\n"
    )
    write_files(tmp_path, {"mine.py": agent})
    first = made("run", task, "mine.py", "--steps=1", "--confirm=2", "--sandbox=none")
    longer = made("extend", first, "--steps=2")
    confirmed = "SELECT ts FROM confirmations WHERE run_id = ? ORDER BY seed"
    assert column(confirmed, longer) == column(confirmed, first)
    assert column("SELECT confirmed_improvement FROM leaderboard") == [pytest.approx(0.5)]


def test_an_agent_that_fixed_its_budget_at_the_start_is_named(task, tmp_path, made, cli):
    agent = "def search(lab):\n    for _ in range(lab.steps_left):\n        lab.step({})\n"
    write_files(tmp_path, {"mine.py": agent})
    ran = cli("extend", made("run", task, "mine.py", "--steps=1", "--sandbox=none"), "--steps=2")
    assert (ran.status, "while lab.steps_left" in ran.err) == (0, True)


def test_what_cannot_be_continued_is_refused_before_any_log_begins(toy, made, cli, store):
    first = made("run", toy, "random-search", "--steps=2", "--sandbox=none")

    def refused(*arguments):
        ran = cli(*arguments)
        assert ran.status
        assert column("SELECT run_id FROM runs") == [first]
        return ran.err

    assert "has 2 steps already" in refused("extend", first, "--steps=2")
    assert "no step 3" in refused("fork", first, "--step=3", "--steps=5")
    assert "inherited steps too" in refused("fork", first, "--step=2", "--steps=2")
    assert "needs --model" in refused("fork", first, "--step=1", "--steps=2", "--agent=aide")
    assert "no parameter" in refused("fork", first, "--step=1", "--steps=2", "--set=scael=2")
    edit_task(toy, "timeout = 60", "timeout = 61")
    assert f"fmlbench rescore {first}" in refused("extend", first, "--steps=3")
    assert cli("exclude", first, "--why=a test").status == 0
    assert "is excluded" in refused("rescore", first)


def test_forgetting_the_model_leaves_no_run(task, tmp_path, cli):
    write_files(tmp_path, {"mine.py": "def search(lab):\n    lab.ask('What now?')\n"})
    write_files(tmp_path, {"study.toml": 'tasks = ["toy"]\nagents = ["mine.py"]\nsteps = 1\n'})
    for command in (("run", task, "mine.py"), ("run", task, "aide"), ("sweep", "study.toml")):
        ran = cli(*command)
        assert ran.status
        assert "needs --model" in ran.err
        assert not re.search("fmlbench (resume|show)|1 running", ran.err)
        assert rows("FROM runs") == []
    scripted_run(task, [{}], sandbox="none")
    assert "needs --model" in cli("fork", "latest", "--step=1", "--steps=2", "--agent=mine.py").err
    assert len(rows("FROM runs")) == 1


def test_an_imported_log_chooses_neither_the_agent_nor_the_server(toy, tmp_path, server, cli):
    agent = "def search(lab):\n    while lab.steps_left:\n        lab.step({}, idea=lab.ask('?'))\n"
    write_files(tmp_path, {"theirs.py": agent})
    server.script = ["One.", Raw(401)]
    theirs = ("--store", tmp_path / "theirs")
    assert cli("run", toy, "theirs.py", "--steps=2", *server.options, *QUICK, *theirs).status == 1
    assert cli("export", "copy", *theirs).status == cli("import", "fmlbench", "copy").status == 0
    paths = len(server.paths)
    for command in (["resume"], ["fork", "--step=1", "--steps=2"]):
        err = cli(*command, "latest").err
        assert f"--agent {tmp_path / 'theirs.py'}:search --base-url {server.url}" in err
    with pytest.raises(fmlbench.InputError, match=f"--base-url {server.url}"):
        fmlbench.open_lab(resume="latest").__enter__()
    assert len(server.paths) == paths
    assert cli("resume", "latest", "--agent=theirs.py", "--base-url", server.url).status == 0


def test_the_question_about_an_imported_log_shows_no_key(task, tmp_path, cli, made, monkeypatch):
    write_files(tmp_path, {"theirs.py": "def search(lab, token=''):\n    lab.step({})\n"})
    monkeypatch.setenv("MY_API_KEY", key := "theirs-0123456789")
    made(
        "run", task, "theirs.py", "--steps=1", f"--set=token={key}", "--store", tmp_path / "theirs"
    )
    assert cli("import", "fmlbench", tmp_path / "theirs").status == 0
    monkeypatch.setenv("MY_API_KEY", "our-own-0123456789")
    assert "{'token': '[key from $MY_API_KEY]'}" in cli("extend", "latest", "--steps=2").err


@pytest.mark.skipif(os.getuid() != 0, reason="giving a file to another user needs root")
def test_an_imported_log_does_not_choose_another_users_task(task, tmp_path, cli, made):
    made("run", task, "random-search", "--steps=1", "--store", tmp_path / "theirs")
    assert cli("import", "fmlbench", tmp_path / "theirs").status == 0
    edit_task(task, "[score]", f"[prepare]\nrun = 'touch {tmp_path}/ran'\n[score]")
    os.chown(task / "task.toml", 65534, -1)
    for command in (["extend", "--steps=2"], ["rescore"], ["verify", "--rerun"]):
        assert f"It names --task {task}." in cli(*command, "latest").err
    assert not (tmp_path / "ran").exists()
    made("rescore", "latest", "--task", task)
    assert (tmp_path / "ran").exists()


def test_an_imported_log_does_not_switch_the_sandbox_off(task, tmp_path, cli, made):
    escapes = f"try: open({str(tmp_path / 'escaped')!r}, 'w')\nexcept OSError: pass"
    step = f"lab.step({model(0.6, before=escapes)!r})"
    write_files(tmp_path, {"theirs.py": f"def search(lab):\n    while lab.steps_left: {step}\n"})
    theirs = ("--store", tmp_path / "theirs")
    first = made("run", task, "theirs.py", "--steps=1", "--sandbox=none", *theirs)
    (tmp_path / "escaped").unlink()
    assert cli("import", "fmlbench", tmp_path / "theirs").status == 0

    made("fork", first, "--step=1", "--steps=2", "--agent=theirs.py")
    longer = made("extend", first, "--steps=2", "--agent=theirs.py")
    assert not (tmp_path / "escaped").exists()
    made("extend", longer, "--steps=3", "--agent=theirs.py", "--sandbox=none")
    assert (tmp_path / "escaped").exists()


def test_a_longer_run_keeps_its_draw_and_its_workers(tmp_path, made):
    drawn = write_drawn(tmp_path / "drawn")
    edit_task(drawn, '["model.sh"]', '["model.sh", "knob.py"]')
    write_files(drawn, {"repo/knob.py": "RATE = 0.5\n"})
    options = ("--steps=3", "--workers=2", "--draw=secret", "--sandbox=none")
    first = made("run", drawn, "breadth", "--model=mutator", *options)
    longer = made("extend", first, "--steps=6")
    assert steps_of(longer)[:3] == steps_of(first)
    (draw,) = column("SELECT DISTINCT draw FROM runs")
    scores = column("SELECT val_score FROM steps WHERE run_id = ? AND NOT inherited", longer)
    assert [round(score * 10_000) % 1000 for score in scores] == [draw % 1000] * 3


def test_a_judge_is_not_paid_again_for_inherited_steps(toy, server, made, cli):
    first = made("run", toy, "random-search", "--steps=2", "--sandbox=none")
    server.answer = lambda _: "METHOD SHARE: 0.5"
    judged = ("query", "contribution", "--judge=m", "--base-url", server.url, "--format=json")
    (before,) = cli(*judged).json
    longer = made("extend", first, "--steps=4")
    (after,) = cli(*judged, "--run", longer).json
    assert 0 < before["steps_rated"] < after["steps_rated"] == len(server.prompts)
