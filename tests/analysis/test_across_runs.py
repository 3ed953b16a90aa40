"""The tables across runs, against answers by hand, SciPy and statsmodels."""

import csv
import itertools
import json
import random
import tomllib

import numpy as np
import pytest
import statsmodels.formula.api as smf
from pytest import approx
from scipy import stats
from statsmodels.stats.multitest import multipletests
from studies import write_log, write_run, write_study

from fmlbench.events import ModelCalled, Scored, SeedMeasured

from support import column, rows


def pick(row, names):
    return [row[name] for name in names.split()]


def random_study(agents, tasks, rounds=3):
    rng = random.Random(0)
    table = {
        agent: {f"t{task}": [rng.random() ** 2 for _ in range(rounds)] for task in range(tasks)}
        for agent in agents
    }
    write_study(table)
    return {agent: np.array(list(scores.values())) for agent, scores in table.items()}


def test_leaderboard_and_compare_equal_numpy_and_scipy(cli):
    study = random_study("abc", tasks=6)
    board = cli("query", "leaderboard", "--format", "json").json
    assert [row["agent"] for row in board] == sorted(study, key=lambda a: -study[a].mean())
    for rank, row in enumerate(board, 1):
        own = study[row["agent"]]
        wins = np.mean([own > other for other in study.values() if other is not own])
        errors = [stats.sem(own.mean(axis=0)), stats.sem(own.mean(axis=1))]
        assert pick(
            row, "rank mean_improvement sem_rounds sem_tasks win_rate tasks runs"
        ) == approx([rank, own.mean(), *errors, wins, 6, 18])
        assert row["ci_low"] < own.mean() < row["ci_high"]
        assert pick(row, "marks note") == [None, None]
    assert rows("FROM leaderboard") == [approx(row) for row in board]  # seeded

    for against, pairs in [([], 3), (["--against", "b"], 2)]:
        table = cli("query", "compare", *against, "--format", "json").json
        assert len(table) == pairs
        for row in table:
            test = stats.ttest_rel(*(study[row[side]].mean(axis=1) for side in ("agent", "other")))
            assert pick(row, "t p ci_low ci_high") == approx([*test, *test.confidence_interval()])
            assert row["other"] == "b" if against else row["difference"] > 0
        holm = multipletests([row["p"] for row in table], method="holm")[1]
        assert [row["p_holm"] for row in table] == approx(holm)


def test_tasks_with_no_result_stay_in_the_denominator():
    write_study({"a": {"t1": [1.0], "t2": [1.0]}})
    write_run([0.9], task="t3", status="failed")
    write_run([], task="t4", status="interrupted")
    (row,) = rows("FROM leaderboard")
    assert pick(row, "tasks_expected tasks_scored tasks_failed left_out") == [4, 2, 2, 2]
    assert pick(row, "mean_missing_as_zero missing_tasks marks") == [0.5, "t3, t4", "incomplete"]
    assert pick(row, "sem_rounds ci_low win_rate") == [None] * 3
    assert "fewer than 2 full rounds" in row["note"]


def test_entries_are_ranked_on_the_tasks_that_they_share():
    write_study({"a": {"easy": [0.9], "hard": [0.1]}, "b": {"hard": [0.2]}})
    write_run([], agent="c", task="hard", status="failed")
    assert [
        pick(r, "rank agent mean_improvement missing_tasks") for r in rows("FROM leaderboard")
    ] == [
        [1, "b", 0.2, "easy"],
        [2, "a", 0.1, None],
        [None, "c", None, "easy, hard"],
    ]
    assert column("SELECT DISTINCT note FROM compare WHERE p IS NULL") == [
        "fewer than 2 common tasks"
    ]
    write_run([0.5], agent="d", task="other")
    assert column("SELECT agent FROM leaderboard WHERE rank IS NOT NULL") == ["b", "a"]
    write_run([0.5], agent="e", task="yet another")
    assert column("SELECT count(rank) FROM leaderboard") == [0]
    assert "share no task" in column("SELECT note FROM leaderboard WHERE agent = 'a'")[0]


def test_rounds_started_one_by_one_are_rounds_and_ties_win_nothing():
    for agent, seed in itertools.product("ab", (5, 9)):
        write_run([seed / 10], agent=agent, seed=seed, round=0)
    board = rows("FROM leaderboard")
    assert len(board) == 2
    for row in board:
        assert pick(row, "rank rounds sem_rounds win_rate") == approx([1, 2, 0.2, 0])


def test_nothing_is_pooled_across_settings():
    write_run([0.9], task_version="old")
    write_study({"a": {"t": [0.1]}, "b": {"t": [0.2]}})
    write_run([0.3], profile="full")
    write_run([0.4], feedback="test")
    board = rows("FROM leaderboard WHERE agent = 'a'")
    assert sorted(pick(row, "mean_improvement rank left_out") for row in board) == [
        [0.1, 2, 1],
        [0.3, 1, 0],
        [0.4, 1, 0],
    ]
    assert column("SELECT count(*) FROM compare") == [1]
    assert column("SELECT sum(runs) FROM agent_summary WHERE agent = 'a'") == [3]
    assert column("SELECT count(*) FROM best_of_rounds WHERE agent = 'a' AND rounds = 1") == [4]


@pytest.mark.parametrize(
    ("started", "mark"),
    [
        ({"scoring": "self_reported"}, "self-reported"),
        ({"hardware": {"gpu_problem": "no code for this card"}}, "GPU unused"),
        ({"sandbox": "none"}, "unsandboxed"),
        ({"agent_isolation": "in_process"}, "not isolated"),
        ({"feedback": "test"}, "test feedback"),
        ({"origin": "fml:a/t/1"}, "imported"),
        ({"scoring": "trusted", "sandbox": "bubblewrap", "agent_isolation": "sandboxed"}, None),
    ],
)
def test_the_leaderboard_marks_what_others_should_know(started, mark):
    write_run([0.5], **started)
    assert column("SELECT marks FROM leaderboard") == [mark]


def test_equal_differences_give_no_test():
    write_study({"a": {"t1": [0.3], "t2": [0.7]}, "b": {"t1": [0.2], "t2": [0.6]}})
    (row,) = rows("FROM compare")
    assert pick(row, "p significant note") == [
        None,
        None,
        "the difference is the same on every task",
    ]


def test_best_of_rounds_follows_the_goal():
    lower = {"goal": "min", "metric_best": 0, "metric_worst": 1, "baseline": 0.5}
    write_run([0.4, 0.3], **lower)
    best = write_run([0.2, 0.6], seed=1, **lower)
    write_run([0.01], seed=2, status="failed", **lower)
    other = write_run([0.1], agent="b", **lower)
    write_run([None], agent="c", **lower)
    names = "rank agent performance baseline run_id rounds left_out"
    assert [pick(row, names) for row in rows("FROM best_of_rounds")] == [
        [1, "b", 0.1, 0.5, other, 1, 0],
        [2, "a", 0.2, 0.5, best, 2, 1],
        [None, "c", None, 0.5, None, 1, 0],
    ]


def test_the_noise_floor_counts_each_seed_of_the_baseline_once():
    lucky = write_run([0.52], baseline=0.5)
    assert column("SELECT noise_floor IS NULL AND runs_above IS NULL FROM noise_floor") == [True]
    real = write_run([0.8], baseline=0.5, agent="b")
    setting = {"task": "t", "task_version": "v1", "profile": "small", "status": "ok"}
    write_log(
        SeedMeasured(seed=0, test_score=0.9, **setting),
        SeedMeasured(seed=1, test_score=0.48, **setting),
        SeedMeasured(seed=2, test_score=0.53, about_run=lucky, step=0, **setting),
        SeedMeasured(seed=3, test_score=0.99, about_run=lucky, step=1, **setting),
    )
    (row,) = rows("FROM noise_floor")
    sd = np.std([0.5, 0.48, 0.53], ddof=1)
    assert pick(row, "seeds baseline_sd noise_floor") == approx(
        [3, sd, stats.t.ppf(0.95, 2) * 2**0.5 * sd]
    )
    assert pick(row, "runs runs_above above") == [2, 1, [real]]


def test_a_task_has_a_noise_floor_before_its_first_run(cli):
    write_run([0.1], task="other")
    setting = {"task": "t", "task_version": "v1", "profile": "small", "status": "ok"}
    write_log(*(SeedMeasured(seed=seed, test_score=seed / 10, **setting) for seed in range(3)))
    (row,) = cli("query", "noise_floor", "--task", "t", "--format", "json").json
    assert pick(row, "seeds baseline_sd runs") == approx([3, 0.1, 0])


def test_agent_summary_leaves_an_unknown_price_out_of_its_n():
    for seed, (scores, price) in enumerate([([0.1, None], 2.0), ([0.1], None)]):
        call = ModelCalled(input_tokens=100 * (seed + 1), output_tokens=0, cost_usd=price)
        write_run(scores, seed=seed, model="m", steps_assigned=4, extra=[call])
    write_run([], seed=2, model="m", steps_assigned=4, status="failed")
    (row,) = rows("FROM agent_summary")
    assert pick(row, "runs left_out success_rate_mean completion_rate_mean") == [2, 1, 0.75, 0.375]
    assert pick(row, "total_tokens_mean total_tokens_sd") == approx([150, 50 * 2**0.5])
    assert pick(row, "cost_usd_mean cost_usd_sd cost_usd_n diversity_n") == [2, None, 1, 0]
    assert "prices are unknown" in row["note"]


def test_medals_have_a_labelled_sem_and_none_for_one_seed():
    for seed, medals in enumerate([14, 14, 13]):
        for n in range(22):
            graded = [
                Scored(step=0, split="test", metric="split:low", value=22),
                Scored(step=1, split="test", metric="any_medal", value=n < medals),
            ]
            write_run([1.0], task=f"c{n}", seed=seed, origin="mle-bench:x", extra=graded)
        low, every = rows("FROM medals")
        assert (low["sem_seeds"] is None, low["note"] == "one seed") == (seed == 0,) * 2
    assert pick(low, "any_medal_pct sem_seeds seeds") == approx([62.12, 1.52, 3], abs=0.005)
    assert [low["split"], every["split"], rows("FROM leaderboard")] == ["low", "all", []]


def test_metric_correlations_equal_scipy_and_statsmodels():
    import pandas as pd

    rng, runs = random.Random(1), []
    for task, seed in itertools.product(range(3), range(7)):
        tokens, score = 1000 * task + 100 * rng.randrange(6), task / 4 + rng.random() / 4
        call = ModelCalled(input_tokens=tokens, output_tokens=0)
        write_run([score], task=f"t{task}", seed=seed, extra=[call])
        runs.append({"task": task, "x": tokens, "y": score})
    table = {row["metric"]: row for row in rows("FROM metric_correlations")}
    row, runs = table["total_tokens"], pd.DataFrame(runs)
    assert pick(row, "pooled_rho pooled_p") == approx(list(stats.spearmanr(runs.x, runs.y)))
    ranks = runs.groupby("task").rank()
    assert row["within_rho"] == approx(stats.pearsonr(ranks.x, ranks.y)[0])
    assert row["pooled_p"] < 0.001 < 0.05 < row["within_p"]  # the tasks alone made the first
    fit = smf.ols("y ~ x + C(task)", runs).fit(cov_type="HC3", use_t=True)
    per_sd = np.array([fit.params.x, *fit.conf_int().loc["x"]]) * runs.x.std()
    assert pick(row, "slope slope_low slope_high slope_p") == approx([*per_sd, fit.pvalues.x])
    assert pick(table["success_rate"], "n pooled_rho slope") == [21, None, None]
    assert "constant" in table["success_rate"]["note"]
    assert pick(table["diversity"], "n note") == [0, "fewer than 3 runs"]


def test_runs_stand_beside_the_papers_only_on_official_tasks(cli):
    write_study({"mine": {"Data_Efficiency_easyfsl": [0.1, 0.3], "data-efficiency": [0.9]}})
    own = rows("FROM published WHERE source = 'this store'")
    assert [pick(row, "paper value rounds") for row in own] == [["2025", 0.3, 2], ["2026", 0.2, 2]]
    narrowed = cli("query", "published", "--task", "Data_Efficiency_easyfsl", "--format", "json")
    assert len(narrowed.json) == 5 + 6 + 2
    by_our_name = cli("query", "published", "--task", "data-efficiency", "--format", "json")
    assert by_our_name.json == narrowed.json
    without_runs = cli("query", "published", "--task", "domain-shift", "--format", "json")
    assert {row["note"] for row in without_runs.json} == {"the official task has no object classes"}


def test_published_knows_the_built_in_task_of_each_official_one(cli):
    for study, rule in (("paper-2026", "true"), ("lite", "lite")):
        tasks = tomllib.loads(cli("sweep", study, "--show-file").out)["tasks"]
        assert sorted(tasks) == column(
            f"SELECT DISTINCT built_in FROM published WHERE {rule} ORDER BY 1"
        )
    assert len(tasks) == 8
    narrowed = cli("query", "published", "--task", "federated", "--format", "json")
    assert [row["task"] for row in narrowed.json] == ["Federated_Learning_PFLlib"] * 6
    mistyped = cli("query", "published", "--task", "federatd")
    assert (mistyped.status, "federated" in mistyped.err) == (2, True)


def test_normalised_imports_are_never_set_against_raw_scores():
    write_run([0.9], agent="raw", task="Data_Efficiency_easyfsl")
    write_run([0.1], task="Data_Efficiency_easyfsl", metric="normalized_improvement")
    assert column("SELECT paper FROM published WHERE agent = 'a'") == ["2026"]
    assert column("SELECT rank FROM best_of_rounds") == [1, 1]


def test_task_results_follow_the_goal_and_say_what_is_missing():
    lower = {"goal": "min", "metric_best": 0, "metric_worst": 1}
    write_run([0.1], 0.5, **lower)
    assert "no noise floor" in column("SELECT note FROM task_results")[0]
    write_run([0.5], 0.51, seed=1, **lower)
    write_run([0.6], 0.5, agent="b", **lower)
    setting = {"task": "t", "task_version": "v1", "profile": "small", "status": "ok"}
    write_log(SeedMeasured(step=0, seed=2, val_score=0.5, test_score=0.5, **setting))
    better, worse = rows("FROM task_results")
    names = "test_mean baseline gain runs runs_above note"
    assert pick(better, names) == approx([0.3, 0.505, 0.205, 2, 1, None])
    assert pick(worse, names) == approx([0.6, 0.5, -0.1, 1, 0, "one run gives no SD"])


def test_published_holds_the_papers_tables(shared):
    first, second = json.loads((shared / "reference/papers/tables.json").read_text()).values()
    table = rows("FROM published")
    found = {(r["paper_task"], "/".join(filter(None, pick(r, "agent model")))): r for r in table}
    for source, key, name in [
        (first["performance"], "scores", "value"),
        (first["diversity"], "scores", "diversity"),
        (second["per_task"], "mean", "value"),
        (second["per_task"], "plus_minus", "plus_minus"),
    ]:
        for row in source["rows"]:
            assert {agent: found[row["task"], agent][name] for agent in row[key]} == approx(
                row[key]
            )
    assert len(table) == 8 * 5 + 18 * 6


def test_the_2026_papers_six_means_come_out_as_published(shared):
    folder = shared / "reference/papers"
    paper = json.loads((folder / "tables.json").read_text())["arxiv_2605.17373v2"]
    for cell in csv.DictReader((folder / "scores_2026.csv").read_text().splitlines()):
        write_run([(None, float(cell["score"]))], (None, 0), agent=cell["agent"], task=cell["task"])
    board = rows("FROM leaderboard")
    assert len(board) == 6
    for row in board:
        published = paper["mean_normalized_improvement"]["table_2_mean_row"][row["agent"]]
        assert row["mean_improvement"] == approx(published["mean"], abs=0.0005)
        wins = paper["recomputed_from_table_2"]["agents"][row["agent"]]["strict_wins"]
        assert pick(row, "win_rate sem_rounds") == approx([wins / 90, None])
