"""What a sweep logs before it starts, and the runs that it leaves alone."""

import json
import re

from sweep.grids import AGENT, ended, write_sweep

from support import column, edit_task, rows, start, write_task

MATCHED = (
    "study, task, task_version, profile, feedback, agent, agent_hash, params::VARCHAR, model, "
    "round, seed, steps_assigned, max_seconds, max_tokens, max_cost_usd"
)
PLANS = "SELECT count(*) FROM planned_runs GROUP BY log_id ORDER BY min(ts)"


def dry_run(cli, study, *options):
    return cli("sweep", study, "--dry-run", "--no-measure", "--format", "json", *options)


def test_the_export_of_one_shard_names_the_runs_of_the_others(task, tmp_path, cli, monkeypatch):
    monkeypatch.setenv("MY_KEY", "sk-0123456789abcdef")
    agent = "def search(lab):\n    pass\n"
    entry = {"agent": "mine.py", "grid": {"word": ["é'\"", "sk-0123456789abcdef"]}}
    limits = {"max_time": "1h", "max_tokens": 9, "max_cost": 1, "models": ["mutator"], "seed": 4}
    study = write_sweep(tmp_path, {"mine.py": agent}, entry=[entry], study="s", **limits)
    assert cli("sweep", study, "--shard", "1/2", "--store", "one").status == 0
    assert cli("export", "out", "--store", "one").status == 0
    assert cli("import", "fmlbench", "out").status == 0
    missing = f"SELECT {MATCHED} FROM planned_runs EXCEPT ALL SELECT {MATCHED} FROM runs"
    assert [json.loads(row["CAST(params AS VARCHAR)"]) for row in rows(missing)] == [
        {"word": "[key from $MY_KEY]"}
    ]
    second = cli("sweep", study, "--shard", "2/2")
    assert (second.status, "Similar runs" in second.err) == (0, False)
    assert (rows(missing), column(PLANS)) == ([], [2])
    assert cli("verify").status == 0


def test_a_plan_is_logged_whenever_it_is_not_the_latest_of_its_study(task, tmp_path, cli):
    write_task(tmp_path / "needy", extra='[[data]]\nname = "images"\nfolder_env = "MY_IMAGES"')

    def plans_after(*options, **keys):  # of a task that cannot run, which takes no time
        cli("sweep", write_sweep(tmp_path, tasks=["needy"], **keys), *options)
        return column(PLANS)

    assert cli("run", task, "random-search", "--steps", 0, "--sandbox", "none").status == 0
    assert plans_after("--dry-run", rounds=2) == []
    assert plans_after(rounds=2) == plans_after(rounds=2, workers=2, confirm=1) == [2]
    assert plans_after(models=["a", "b", "c"], study="other") == [2, 3]
    assert plans_after(models=["c", "a", "b"], study="other") == plans_after(rounds=2) == [2, 3]
    assert plans_after(rounds=1) == [2, 3, 1]
    assert plans_after(rounds=2) == [2, 3, 1, 2]
    assert column("SELECT DISTINCT task_version FROM planned_runs") == [None]


def test_shards_that_start_together_on_one_store_log_one_plan(tmp_path):
    write_task(tmp_path / "needy", extra='[[data]]\nname = "images"\nfolder_env = "MY_IMAGES"')
    study = write_sweep(tmp_path, tasks=["needy"], rounds=2000)
    for shard in [start("sweep", study, "--shard", f"{n}/2") for n in (1, 2)]:
        ended(shard, status=1)
    assert column(PLANS) == [2000]


def test_a_renamed_or_excluded_run_is_not_repeated(task, tmp_path, cli):
    failing = AGENT + "def fails(lab):\n    raise ValueError\n"
    entries = [{"agent": "mine.py"}, {"agent": "mine.py:fails"}]
    study = write_sweep(tmp_path, {"mine.py": failing}, entry=entries, steps=1)
    assert cli("sweep", study).status == 1
    finished, failed = column("SELECT run_id FROM runs ORDER BY agent")
    assert cli("rename", "better", finished).status == 0
    assert cli("exclude", failed, "--why", "a trial").status == 0
    events = column("SELECT count(*) FROM events")

    again = cli("sweep", study, "--format", "json")
    assert [(row["done"], row["excluded"], row["steps_left"]) for row in again.json] == [
        (1, 0, 0),
        (0, 1, 0),
    ]
    assert f"run {failed} is excluded" in again.err
    assert column("SELECT count(*) FROM events") == events

    assert cli("exclude", failed, "--undo", "--why", "no trial").status == 0
    entries[0]["name"] = "better"
    study = write_sweep(tmp_path, {"mine.py": failing}, entry=entries, steps=1)
    assert [(row["done"], row["failed"]) for row in dry_run(cli, study).json] == [(1, 0), (0, 1)]


def test_a_change_of_confirm_repeats_nothing_and_names_the_command(task, tmp_path, cli):
    assert cli("sweep", write_sweep(tmp_path, steps=1)).status == 0
    study = write_sweep(tmp_path, steps=1, confirm=2)
    again = cli("sweep", study)
    assert (again.status, len(rows("FROM runs"))) == (0, 1)
    command = re.search(r"`fmlbench (confirm --all.*)`", again.err)[1]
    assert cli(*command.split()).status == 0
    assert "confirm --all" not in dry_run(cli, study).err
    assert rows("SELECT seeds FROM confirmed") == [{"seeds": 2}]
    assert "confirm --all" not in dry_run(cli, write_sweep(tmp_path, steps=1, confirm=4)).err


def test_the_time_includes_confirmation(task, tmp_path, cli):
    edit_task(task, '"python train.py"', '"sleep 0.6; python train.py"')
    assert cli("run", task, "random-search", "--steps", 0, "--sandbox", "none").status == 0

    def minutes(**keys):
        return dry_run(cli, write_sweep(tmp_path, rounds=100, **keys)).json[0]["minutes_left"]

    step = minutes(steps=1000, confirm=0) / 1000
    assert [round(minutes(steps=steps) / step) for steps in (19, 20)] == [19, 20 + 3 + 3]
    # Two entries share their baselines.
    assert round(minutes(steps=1, confirm=4, models=["a", "b"]) / step) == 1 + 4 + 2


def test_the_cost_follows_the_most_similar_earlier_runs(task, tmp_path, cli):
    def plan(*entries, **keys):
        tables = [{"agent": "mine.py", "model": "m"} | entry for entry in entries]
        keys = {"steps": 10, "rounds": 2, "price": "1,1"} | keys
        ran = dry_run(cli, write_sweep(tmp_path, entry=tables, **keys))
        return [row["usd_left"] for row in ran.json], ran.err

    costs, told = plan({})
    assert (costs, "No estimate of the cost with m," in told) == ([None], True)
    pilots = [{"agent": "mine.py", "model": "m", "grid": {"usd": [1, 3]}}]
    assert cli("sweep", write_sweep(tmp_path, entry=pilots, steps=2)).status == 0

    costs, told = plan(
        {"set": {"usd": 1}},
        {"name": "new"},
        {"name": "capped", "max_cost": 5},
        {"model": "mutator"},
        {"model": "other"},
        max_total_cost=60,
    )
    assert costs == [20, 40, 10, 0, None]
    assert "6 runs will cost about $70.00" in told
    assert "the limit of $60.00 stops the sweep" in told
    assert "No estimate of the cost with other," in told
