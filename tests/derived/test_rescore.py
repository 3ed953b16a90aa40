"""`rescore`, and what holds for every run that is made from another."""

import os

import pytest

import fmlbench

from support import column, model, rows, write_files

AGENT = """\
def search(lab):
    while lab.steps_left:
        n = len(lab.steps) + 1
        lab.record_usage(model="m", input_tokens=5, output_tokens=5, cost_usd=0.25)
        if n == 2:
            lab.step({"train.py": "# not mine to edit"})
        elif n == lab.params.get("fail_at"):
            raise ValueError("a bug")
        else:
            lab.step({"model.py": f"VAL = TEST = 0.{n + 4}"}, lab.best, idea=f"idea {n}")
"""
TABLES = ("leaderboard", "performance", "step_rates", "cost", "entries", "budget_curve")


@pytest.fixture
def run(task, tmp_path):
    write_files(tmp_path, {"mine.py": AGENT})
    return lambda **options: fmlbench.run(task, "mine.py", sandbox="none", **options)[0]


def halve_the_scores(task):
    scorer = task / "private/score.py"
    scorer.write_text(scorer.read_text().replace('{"score": v}', '{"score": v / 2}'))


def test_the_logged_code_gets_new_scores_and_the_search_keeps_its_cost(task, tmp_path, run, cli):
    first = run(steps=4, confirm=2, max_cost=1)
    halve_the_scores(task)
    (tmp_path / "mine.py").unlink()
    ran = cli("rescore", first)
    assert ran.status == 0, ran.err

    (new,) = column("SELECT run_id FROM runs WHERE rescored_from = ?", first)
    steps = (
        "SELECT step, parent_step, idea, status, code_hash FROM steps WHERE run_id = ? ORDER BY 1"
    )
    assert rows(steps, new) == rows(steps, first)
    scores = "SELECT val_score FROM steps_and_baselines WHERE run_id = ? ORDER BY step"
    assert column(scores, new) == [0.25, 0.25, None, 0.35, 0.4]
    costs = "SELECT [cost_usd, whole_cost_usd] FROM cost WHERE run_id = ?"
    assert column(costs, first) + column(costs, new) == [[1, 1], [0, 1]]
    before, after = rows("SELECT seconds, stop_reason, max_cost_usd FROM runs ORDER BY started_at")
    assert after == before | {"seconds": pytest.approx(before["seconds"], abs=0.01)}
    assert column("SELECT finding FROM integrity WHERE run_id = ? AND step = 2", new) == [
        "protected_path"
    ]
    (board,) = rows("FROM leaderboard")
    assert (board["runs"], board["confirmed_improvement"]) == (1, pytest.approx(0.2))
    assert {"rescored", "unsandboxed"} <= set(board["marks"].split(", "))


def test_a_failed_search_stays_failed_and_a_repeat_does_not_replace_the_first(task, run, cli):
    with pytest.raises(fmlbench.FmlbenchError):
        run(steps=4, params={"fail_at": 3})
    first = run(steps=1, name="other")
    assert cli("rescore", first).status == 0
    assert column("SELECT state FROM entries WHERE run_id <> ? AND agent = 'other'", first) == [
        "repeated"
    ]
    assert column("SELECT 'rescored' IN marks FROM leaderboard WHERE agent = 'other'") == [False]
    halve_the_scores(task)
    cli("rescore", *column("SELECT run_id FROM runs WHERE agent = 'mine'"))
    assert rows(
        "SELECT state, steps_executed FROM entries JOIN step_rates USING (run_id) "
        "SEMI JOIN (FROM runs WHERE rescored_from IS NOT NULL AND agent = 'mine') USING (run_id)"
    ) == [{"state": "agent failed", "steps_executed": 2}]


def test_an_interrupted_rescoring_resumes_and_an_edit_that_is_now_refused_does_not_run(
    task, tmp_path, cli
):
    hold = tmp_path / "hold"
    stops = f"import os\nif os.path.exists({str(hold)!r}): os.kill({os.getpid()}, 2)"
    with fmlbench.open_lab(task, steps=4, sandbox="none", study="s") as lab:
        lab.step(model(0.6))
        lab.step(model(0.7, before=stops))
        lab.step({"extra/more.py": ""})
        lab.reject("no edit")
    toml = task / "task.toml"
    toml.write_text(toml.read_text().replace(', "extra/*.py"', ""))
    hold.touch()
    assert cli("rescore", lab.run_id, "--sandbox=none").status == 130
    hold.unlink()
    at_3 = fmlbench.query("entries", at_step=3).to_pylist()
    assert [run["run_id"] for run in at_3 if run["counted"]] == [lab.run_id]
    assert cli("rescore", "--study=s").status == 0
    statuses = "SELECT status FROM steps WHERE run_id <> ? ORDER BY step"
    assert column(statuses, lab.run_id) == ["ok", "ok", "rejected", "rejected"]


@pytest.mark.parametrize("redacted", [[], ["--no-transcripts"]])
def test_each_one_s_export_verifies_imports_and_gives_the_same_tables(
    redacted, task, tmp_path, run, cli
):
    first = run(steps=3)
    commands = [["fork", first, "--step=1", "--steps=3"], ["extend", first, "--steps=4"]]
    assert [cli(*command).status for command in commands] == [0, 0]
    halve_the_scores(task)
    assert cli("rescore", "latest").status == cli("extend", "latest", "--steps=5").status == 0

    made = column("SELECT run_id FROM runs WHERE run_id <> ?", first)
    for n, chosen in enumerate([[], *([run_id] for run_id in made if not redacted)]):
        export, copy = tmp_path / f"export{n}", tmp_path / f"copy{n}"
        only = [f"--run={run_id}" for run_id in chosen]
        assert cli("export", export, *only, *redacted).status == 0
        assert (
            cli("verify", export).status
            == cli("import", "fmlbench", export, "--store", copy).status
            == 0
        )
        for table in TABLES[: 4 if chosen else None]:
            here = fmlbench.query(table, run=chosen).to_pylist()
            assert fmlbench.query(table, store=copy).to_pylist() == here != []
    if redacted:
        latest = column("SELECT arg_max(run_id, started_at) FROM runs")[0]
        assert cli("rescore", latest, "--task", task, "--store", copy).status == 0
