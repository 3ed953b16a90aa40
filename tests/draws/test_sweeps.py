"""Sweeps and their shards follow the draw."""

from draws.drawn import BETTER, score_on, write_drawn, write_drawn_sweep

from support import column, rows, scripted_run


def missing(cli, *options):
    planned = cli("sweep", "study.toml", "--dry-run", "--no-measure", "--format", "json", *options)
    return sum(row["missing"] for row in planned.json)


def test_shards_with_stores_of_their_own_share_one_secret(tmp_path, cli):
    task = write_drawn(tmp_path / "drawn")
    write_drawn_sweep(
        tmp_path, draw="secret", confirm=1, entry=[{"agent": "mine.py", "name": "twin"}]
    )
    for shard in "12":
        assert cli("sweep", "study.toml", "--shard", f"{shard}/2", "--store", shard).status == 0
        assert cli("import", "fmlbench", shard).status == 0
    (draw,) = set(column("SELECT draw FROM runs"))
    assert column("SELECT test_score FROM steps") == [score_on(draw, 5)] * 2
    assert column("SELECT count(*) FROM confirmations GROUP BY draw") == [2]
    assert rows("SELECT state, draw FROM plan") == [{"state": "finished", "draw": draw}] * 2
    assert column("SELECT marks LIKE '%draws%' FROM leaderboard") == [False] * 2

    # The merged store goes on with that secret, and one with another secret heeds the sweep's.
    scripted_run(task, [], draw="secret", sandbox="none", store="older")
    assert cli("import", "fmlbench", "1", "--store", "older").status == 0
    assert missing(cli, "--store", "older") == 1
    (tmp_path / "study.fmlbench-secret").unlink()
    assert (missing(cli), missing(cli, "--store", "older")) == (0, 2)


def test_a_run_fills_only_the_cell_of_its_own_draw(tmp_path, store, cli):
    task = write_drawn(tmp_path / "drawn")
    write_drawn_sweep(tmp_path, draw="secret")
    assert (missing(cli), store.exists()) == (1, False)

    scripted_run(task, [BETTER], agent="mine", draw=7, sandbox="none")
    assert "this differs: draw." in cli("sweep", "study.toml", "--dry-run", "--no-measure").err
    write_drawn_sweep(tmp_path, draw=7)
    assert missing(cli) == 0
    write_drawn_sweep(tmp_path)
    assert missing(cli) == 1


def test_a_task_without_draws_ignores_a_secret_and_refuses_a_number(tmp_path, cli):
    write_drawn(tmp_path / "drawn")
    write_drawn(tmp_path / "plain", draws=False)
    refused = cli("sweep", write_drawn_sweep(tmp_path, tasks=["drawn", "plain"], draw=3))
    assert (refused.status, "plain has only its fixed data" in refused.err) == (2, True)

    assert (
        cli("sweep", write_drawn_sweep(tmp_path, tasks=["drawn", "plain"], draw="secret")).status
        == 0
    )
    assert column("SELECT draw > 0 FROM runs ORDER BY task") == [True, None]
    assert column("SELECT state FROM plan") == ["finished"] * 2
    assert list(tmp_path.glob("*secret")) == []


def test_a_sweeps_secret_is_no_part_of_a_source_that_encloses_it(tmp_path):
    task = write_drawn(tmp_path / "drawn")
    scripted_run(task, [], sandbox="none")
    (task / "repo/study.fmlbench-secret").write_text("0123456789abcdef" * 2)
    lab = scripted_run(task, [{"model.sh": "SKILL=5; ls"}], sandbox="none")
    assert lab.steps[0].output.split() == ["model.sh", "train.sh"]
    assert len(set(column("SELECT task_version FROM runs"))) == 1
