import json

from support import column, rows, write_files


def report(**medals):
    entries = [{"competition_id": name, "any_medal": won} for name, won in medals.items()]
    return json.dumps({"competition_reports": entries})


def test_the_published_row_comes_out(shared, cli):
    folder = shared / "reference/mle-bench"
    assert cli("import", "mle-bench", folder, "--name", "Famou").out == "225 added, 0 unchanged\n"
    published = json.loads((folder / "expected.json").read_text())["splits"]
    published["all"] = published.pop("split75")
    ours = rows("SELECT split, round(any_medal_pct, 2) AS m, round(sem_seeds, 2) AS s FROM medals")
    assert {row["split"]: (row["m"], row["s"]) for row in ours} == {
        split: (row["leaderboard_mean"], row["leaderboard_sem"]) for split, row in published.items()
    }


def test_a_missing_competition_is_no_medal_and_a_copy_is_no_seed(cli, tmp_path):
    files = {
        "runs/report_10.json": report(a=True, b=True),
        "runs/report_9.json": report(a=True),
        "runs/report_9_copy.json": report(a=True),
        "runs/report_lfs.json": "version https://git-lfs.github.com/spec/v1\n",
        "runs/metadata.json": "[]",
        "experiments/splits/low.txt": "\ufeffa\r\nb",
    }
    write_files(tmp_path, files)
    ran = cli("import", "mle-bench", "runs", "--name", "mine")
    assert (ran.status, ran.out) == (1, "4 added, 0 unchanged, 1 skipped\n")
    assert all(said in ran.err for said in ("git lfs pull", "is a copy of", "lacks 1"))
    assert column("SELECT any_medal_pct FROM medals") == [75, 75]
    assert column("SELECT DISTINCT origin FROM runs WHERE round = 1") == [
        "mle-bench:report_10.json"
    ]
    alone = cli("import", "mle-bench", "runs/report_10.json", "--name", "mine")
    assert alone.out == "0 added, 2 unchanged\n"
