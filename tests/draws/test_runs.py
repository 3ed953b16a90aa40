"""A run's draw: who sees it, and what follows it."""

import shutil

import pytest
from draws.drawn import BETTER, prepared, score_on, write_drawn

import fmlbench
from fmlbench.errors import InputError

from support import column, edit_task, rows, scripted_run, write_files

QUICK = {"sandbox": "none"}


@pytest.fixture
def drawn(tmp_path):
    return write_drawn(tmp_path / "drawn")


def run_row(lab, **options):
    return rows("FROM runs WHERE run_id = ?", lab.run_id, **options)[0]


def test_the_data_the_scorer_and_the_baseline_follow_the_draw(drawn):
    asked = [{}, {"draw": 123}, {"draw": 0}, {"draw": 2**63 - 1}, {"draw": 123}]
    for options in asked:
        scripted_run(drawn, [], **options, **QUICK)
    runs = rows("FROM runs ORDER BY started_at")
    assert [run["draw"] for run in runs] == [0, 123, 0, 2**63 - 1, 123]
    for run in runs:
        assert run["baseline_val"] == run["baseline_test"] == score_on(run["draw"])
    assert prepared(drawn) == [0, 123, 2**63 - 1]
    assert {(run["task_version"], run["secret_id"]) for run in runs} == {
        (runs[0]["task_version"], None)
    }


def test_a_secret_is_the_stores_and_varies_with_the_seed(drawn, tmp_path, store):
    def run(store=store, **options):
        return run_row(scripted_run(drawn, [], store=store, **options, **QUICK), store=store)

    first, by_default = run(draw="secret"), run(profile="hard", agent="other")
    next_round, elsewhere = run(draw="secret", seed=1), run(tmp_path / "other", draw="secret")
    assert first["draw"] == by_default["draw"] > 0
    assert len({first["draw"], next_round["draw"], elsewhere["draw"]}) == 3
    assert first["secret_id"] == next_round["secret_id"] != elsewhere["secret_id"]
    assert first["task_version"] == elsewhere["task_version"]
    assert run(profile="hard", draw=0)["draw"] == 0
    secret = (store / "fmlbench-secret").read_text().strip()
    assert secret not in str(rows("FROM events"))


def test_nothing_that_a_stage_or_an_agent_sees_follows_from_the_draw(drawn, tmp_path, monkeypatch):
    """The same draw gives other paths in another cache, and other draws the same seeds."""
    monkeypatch.setenv("FMLBENCH_DRAW", "987654321")
    nosy = {"model.sh": 'SKILL=5; env; basename "$(dirname "$FMLBENCH_DATA")"'}
    seen = []
    for name, draw in [("a", 987654321), ("b", 987654321), ("c", "secret")]:
        monkeypatch.setenv("FMLBENCH_CACHE", str(tmp_path / f"cache-{name}"))
        lab = scripted_run(drawn, [nosy], draw=draw, store=name, confirm=1, **QUICK)
        shown = f"{lab.task} {lab.params} {lab.steps[0].output}"
        assert "FMLBENCH_SEED" in shown
        assert "FMLBENCH_DRAW" not in shown
        assert str(run_row(lab, store=name)["draw"]) not in shown
        (fresh,) = rows("FROM confirmations", store=name)
        seen.append((lab.steps[0].output.split()[-1], fresh["seed"], fresh["draw"]))
    folders, fresh_seeds, fresh_draws = map(set, zip(*seen, strict=True))
    assert (len(folders), len(fresh_seeds), len(fresh_draws)) == (3, 1, 3)


def test_an_outside_agent_is_told_neither_the_draw_nor_the_secret(drawn, tmp_path, store, cli):
    script = f'env; cat - "{store}/fmlbench-secret"; echo SKILL=5 > model.sh; evaluate'
    write_files(tmp_path, {"nosy.sh": script})
    options = ["--set", f"run=sh {tmp_path}/nosy.sh", "--draw", "secret", "--steps", 1]
    assert cli("run", drawn, "command", *options).status == 0
    (run,) = rows("FROM runs")
    if run["sandbox"] == "none":
        pytest.skip("no sandbox works here")
    seen = str(rows("FROM transcripts"))
    assert "FMLBENCH_SEED" in seen
    secret = (store / "fmlbench-secret").read_text().strip()
    assert [each for each in ("FMLBENCH_DRAW", str(run["draw"]), secret) if each in seen] == []
    assert column("SELECT test_score FROM steps") == [score_on(run["draw"], 5)]


def test_the_entries_of_a_round_are_confirmed_on_the_same_fresh_draws(drawn, cli):
    first = scripted_run(drawn, [BETTER], confirm=2, **QUICK)
    later = scripted_run(drawn, [BETTER], agent="later", **QUICK)
    next_round = scripted_run(drawn, [BETTER], seed=1, confirm=2, **QUICK)
    verdict = cli("confirm", later.run_id, "--seeds", 2, "--sandbox", "none", "--format", "json")
    assert verdict.json[0]["gain"] == pytest.approx(0.4)

    def fresh(lab):
        return column("SELECT draw FROM confirmations WHERE run_id = ? ORDER BY ts", lab.run_id)

    assert fresh(first) == fresh(later)
    assert prepared(drawn) == [0, *fresh(first), *fresh(next_round)]
    assert len(set(prepared(drawn))) == 5
    for each in rows("FROM confirmations"):
        assert each["baseline_val"] == each["baseline_test"] == score_on(each["draw"])
        assert each["val_score"] == each["test_score"] == score_on(each["draw"], 5)
    assert "on fresh seeds and draws" in cli("show", first.run_id).out


def test_a_run_keeps_its_draws_in_a_store_that_lacks_its_secret(drawn, store, cli):
    options = {"profile": "hard", "confirm": 1, **QUICK}
    whole = scripted_run(drawn, [BETTER], agent="whole", **options)
    with pytest.raises(KeyboardInterrupt), fmlbench.open_lab(drawn, steps=1, **options) as lab:
        raise KeyboardInterrupt
    assert cli("export", "published").status == 0
    assert cli("import", "fmlbench", "published", "--store", "other").status == 0
    draw = run_row(whole)["draw"]
    shutil.rmtree(store)
    shutil.rmtree(store.parent / "cache")

    with pytest.raises(InputError, match="keeps it"):
        scripted_run(None, [BETTER], resume=lab.run_id, store="other", draw=5)
    with fmlbench.open_lab(resume=lab.run_id, store="other") as resumed:
        assert resumed.step(BETTER).score == score_on(draw, 5)
    fresh = column("SELECT draw FROM confirmations", store="other")
    assert fresh == [fresh[0]] * 2
    rerun = cli("verify", "--rerun", lab.run_id, "--store", "other", "--sandbox", "none")
    assert rerun.status == 0, rerun.err
    assert "secret draw" in cli("show", lab.run_id, "--store", "other").out


def test_the_cache_keeps_the_newest_draws_and_those_in_use(tmp_path, monkeypatch, cli):
    task = write_drawn(tmp_path / "bulky", size=900_000)
    monkeypatch.setenv("FMLBENCH_DRAW_CACHE_MB", "3")
    assert cli("task", "setup", task).status == 0
    with fmlbench.open_lab(task, draw=1, steps=1, **QUICK) as lab:
        for draw in (2, 3, 2, 4, 2, 3, 0):
            assert cli("task", "setup", task, "--draw", draw).status == 0
        assert lab.step(BETTER).score == score_on(1, 5)
    assert prepared(task) == [0, 1, 2, 3, 4, 3]
    assert len(list(tmp_path.glob("cache/data/*/data/bulk"))) == 4
    assert "the cache has the data of 3, in 3 MB; beyond 3 MB" in cli("doctor").out


def test_a_script_that_is_edited_during_a_run_prepares_no_fresh_draw(drawn):
    with (
        pytest.raises(fmlbench.FmlbenchError, match=r"prepare\.sh changed during the run"),
        fmlbench.open_lab(drawn, steps=1, confirm=1, **QUICK) as lab,
    ):
        lab.step(BETTER)
        with (drawn / "private/prepare.sh").open("a") as script:
            script.write("true\n")
    assert prepared(drawn) == [0]


def test_an_authors_commands_take_a_draw(drawn, store, cli):
    quick = ["--profile", "hard", "--sandbox", "none"]
    assert "0.1 on validation" in cli("task", "check", drawn, *quick).out
    assert "0.1077 on validation" in cli("task", "check", drawn, *quick, "--draw", 77).out
    assert not store.exists()

    assert cli("task", "baseline", drawn, *quick, "--seeds", 2).status == 0
    measured = rows("FROM seed_scores ORDER BY seed")
    assert [each["val_score"] for each in measured] == [score_on(m["draw"]) for m in measured]
    run = run_row(scripted_run(drawn, [], profile="hard", seed=1, **QUICK))
    assert measured[0]["draw"] != measured[1]["draw"] == run["draw"]


def test_a_task_without_draws_logs_none_and_refuses_a_number(tmp_path, store, cli):
    plain = write_drawn(tmp_path / "plain", draws=False)
    run = ["run", plain, "mine.py", "--steps", 1, "--confirm", 1, "--sandbox", "none", "--draw"]
    refused = cli(*run, 5)
    assert (refused.status, "plain has only its fixed data" in refused.err) == (2, True)
    assert "plain has no draws" in cli(*run, "secret").err
    assert column("SELECT draw FROM runs UNION ALL SELECT draw FROM confirmations") == [None] * 2
    assert not (store / "fmlbench-secret").exists()


@pytest.mark.parametrize("draw", [-1, 2**63, "Secret", 1.5, True, ""])
def test_a_draw_is_a_whole_number_or_secret(drawn, cli, draw):
    with pytest.raises(InputError, match='Bad draw: give "secret" or a whole number'):
        fmlbench.run(drawn, "mine.py", draw=draw)
    assert cli("task", "setup", drawn, f"--draw={draw}").status == 2


def test_a_profile_with_a_draw_needs_a_task_that_has_them(drawn):
    edit_task(drawn, "draws = true", "")
    with pytest.raises(InputError, match=r"profile\.hard\.draw needs `draws = true`"):
        scripted_run(drawn, [])
