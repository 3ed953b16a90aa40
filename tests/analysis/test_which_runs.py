"""Which runs the tables count, and what they say of the others."""

import shutil
from pathlib import Path

import pytest
from pytest import approx
from studies import DEFAULTS, write_log, write_run, write_study

from fmlbench.events import RunEnded, RunPlanned, RunResumed, RunStarted, StepConfirmed
from fmlbench.store.journal import Journal
from fmlbench.store.layout import Store

from support import column, rows

THREE_TASKS = {
    "winner": {"t1": [0.1, 0.1], "t2": [0.8, 0.9], "t3": [0.7, 0.6]},
    "other": {"t1": [0.2, 0.2], "t2": [0.1, 0.2], "t3": [0.1, 0.2]},
}


def board(names):
    return [list(row.values()) for row in rows(f"SELECT {names} FROM leaderboard")]


def why(run_id):
    return column("SELECT why FROM entries WHERE run_id = ?", run_id)[0]


def plan(agents, tasks, seeds, **fields):
    shared = {key: DEFAULTS[key] for key in ("profile", "feedback", "task_version")} | fields
    cells = [(agent, task, seed) for agent in agents for task in tasks for seed in range(seeds)]
    write_log(
        *(RunPlanned(agent=a, task=t, seed=s, **{"study": "s"} | shared) for a, t, s in cells)
    )


def confirm(run_id, score, step=1):
    scores = {"test_score": score, "baseline_test_score": 0.0}
    scores |= {"val_score": score, "baseline_val_score": 0.0}
    write_log(
        StepConfirmed(about_run=run_id, step=step, confirm_seeds=1, seed=99, status="ok", **scores)
    )


def test_a_run_that_its_agent_ended_counts_and_one_that_the_provider_ended_is_missing():
    crashed = {"status": "failed", "stop_reason": "agent_error"}
    write_run([0.4], agent="erratic")
    write_run([0.0], agent="erratic", seed=1, **crashed)
    write_run([0.0], agent="erratic", seed=2, **crashed)
    write_study({"steady": {"t": [0.2, 0.2, 0.2]}})
    cut_off = write_run([0.9], agent="steady", seed=3, status="failed", stop_reason="provider")
    assert board("agent, mean_improvement, agent_failed, stopped, marks") == [
        ["steady", approx(0.2), 0, 1, "incomplete"],
        ["erratic", approx(0.4 / 3), 2, 0, "agent failed"],
    ]
    assert "(provider)" in why(cut_off)


@pytest.mark.parametrize("agents", [["winner"], ["winner", "other"], ["newcomer"]])
def test_a_trial_run_changes_no_figure(agents):
    write_study(THREE_TASKS, steps_assigned=8)
    figures = "rank, mean_improvement, ci_low, win_rate, tasks, marks"
    before = board(figures)
    for agent in agents:
        write_run([0.99], agent=agent, task="t1", steps_assigned=1)
    after = board(figures)
    assert after[:2] == before
    assert [(row[0], row[-1]) for row in after[2:]] == [(None, "incomplete")] * len(agents)


def test_a_lone_agents_trial_run_leaves_it_its_tasks():
    write_study({"winner": THREE_TASKS["winner"]}, steps_assigned=8)
    write_run([0.99], agent="winner", task="t1", steps_assigned=1)
    assert board("rank, agent, tasks") == [
        [1, "winner [8 steps]", 3],
        [None, "winner [1 steps]", 1],
    ]


def test_a_task_that_few_entries_have_is_named_and_left_off():
    write_study(THREE_TASKS)
    stray = write_run([0.9], agent="other", task="t4")
    assert board("agent, tasks, left_out") == [["winner", 3, 0], ["other", 3, 1]]
    assert all("not on the board: t4" in note for (note,) in board("note"))
    assert why(stray) == "its task is not one that most entries have"


def test_unequal_budgets_are_shown_and_marked_until_they_are_cut(cli):
    write_run([0.1, 0.2, 0.9], agent="long", steps_assigned=8)
    write_run([0.3, 0.3], agent="short", steps_assigned=2)
    assert board("agent, budget, marks, '--at-step' IN note") == [
        ["long", "8 steps", "budgets differ", True],
        ["short", "2 steps", "budgets differ", True],
    ]
    cut = cli("query", "leaderboard", "--at-step", 2, "--format", "json").json
    assert [(row["agent"], row["budget"], row["marks"]) for row in cut] == [
        ("short", "2 steps", None),
        ("long", "2 steps", None),
    ]


def test_budgets_that_differ_by_task_alone_make_no_further_entry():
    for agent, score in [("a", 0.2), ("b", 0.1)]:
        write_run([score], agent=agent, task="quick", steps_assigned=8)
        write_run([score], agent=agent, task="slow", steps_assigned=2)
    assert board("rank, agent, tasks, marks") == [[1, "a", 2, None], [2, "b", 2, None]]


def test_the_first_run_of_a_seed_to_finish_counts():
    older = write_run([0.9], status="interrupted")
    newer = write_run([0.1])
    journal = Journal(Store.open(None), older)
    journal.append(RunResumed(), RunEnded(status="finished"))
    journal.close()
    assert board("mean_improvement, repeated") == [[0.1, 1]]
    assert why(older) == f"run {newer} finished this seed first"


def test_the_board_moves_to_a_newer_version_when_most_entries_have_it():
    write_study({agent: {"t": [0.9]} for agent in "abcde"}, task_version="old")
    write_study({agent: {"t": [0.1]} for agent in "ab"}, task_version="new")
    assert board("mean_improvement, 'newer version of t new' IN note") == [[0.9, True]] * 5
    write_study({agent: {"t": [0.1]} for agent in "cd"}, task_version="new")
    late = write_run([0.9], agent="e", seed=1, task_version="old")
    assert board("rank, mean_improvement, missing_tasks") == [
        *[[1, 0.1, None]] * 4,
        [None, None, "t"],
    ]
    assert why(late) == "the board is on another version of its task, new"


def test_running_and_fruitless_tasks_are_shown_for_what_they_are():
    write_study({"a": {"good": [0.3], "barren": [None], "bare": [None]}})
    going = Journal(Store.open(None))
    going.append(RunStarted(**DEFAULTS | {"task": "going"}))
    names = "mean_improvement, tasks_failed, tasks_no_valid_step, tasks_running, running, stopped"
    assert board(names) == [[approx(0.1), 2, 2, 1, 1, 0]]
    assert why(going.run_id) == "it is still running"
    going.close()


def test_a_plan_sets_the_tasks_and_names_what_is_missing(cli):
    plan("abc", ["t1", "t2", "gone"], 2)
    plan("abc", ["t1", "t2"], 2)
    write_study({"a": {"t1": [0.1, 0.2], "t2": [0.3]}, "b": {"t1": [0.5, 0.6]}}, study="s")
    write_run([0.9], task="t1", study="s")
    write_run([], agent="b", task="t2", status="interrupted", study="s")
    assert board("rank, agent, tasks, missing, marks, 'not begun: c' IN note") == [
        [1, "a", 2, 1, "incomplete", True],
        [None, "b", 1, 1, "incomplete", True],
    ]
    states = "SELECT state, count(*), sum(repeats) FROM plan GROUP BY ALL ORDER BY ALL"
    expected = [["finished", 5, 1], ["missing", 6, 0], ["stopped", 1, 0]]
    assert [list(row.values()) for row in rows(states)] == expected

    narrowed = cli("query", "leaderboard", "--task", "t1", "--agent", "b", "--format", "json").json
    assert [(r["rank"], r["missing"], r["marks"]) for r in narrowed] == [(1, 0, None)]
    assert "not begun" not in narrowed[0]["note"]


def test_a_run_fills_its_planned_cell_as_it_does_for_the_sweep(cli):
    write_run([0.1], agent="edited", agent_hash="then", study="s")
    cli("rename", "renamed", write_run([0.1], agent="first", study="s"))
    write_run([0.1], agent="pilot", study="another")
    plan(["edited", "renamed", "pilot"], ["t"], 1, agent_hash="now", task_version=None)
    assert column("SELECT state FROM plan") == ["finished", "finished", "missing"]


@pytest.mark.parametrize("first_plan", [False, True])
def test_a_trial_sweep_does_not_shrink_the_board(first_plan):
    if first_plan:
        plan(THREE_TASKS, ["t1", "t2", "t3"], 2, steps_assigned=8)
    write_study(THREE_TASKS, steps_assigned=8)
    before = board("rank, mean_improvement, tasks")
    plan(["winner"], ["t1"], 1, steps_assigned=1)
    write_run([0.9], agent="winner", task="t1", steps_assigned=1)
    assert board("rank, mean_improvement, tasks") == [*before, [None, 0.9, 1]]


def test_the_board_ranks_by_confirmed_figures_once_every_ranked_run_has_one():
    runs = {
        (agent, task, seed): write_run([score], agent=agent, task=task, seed=seed)
        for agent, score in [("lucky", 0.5), ("honest", 0.3)]
        for task in ("t1", "t2")
        for seed in (0, 1)
    }
    *first, last = runs
    for agent, task, seed in first:
        confirm(runs[agent, task, seed], 0.3 if agent == "honest" else 0.01 - 0.02 * seed)
    assert board(
        "agent, ranked_by, confirmed_improvement, coalesce('confirm --all' IN note, false)"
    ) == [
        ["lucky", "mean_improvement", approx(0), False],
        ["honest", "mean_improvement", None, True],
    ]
    confirm(runs[last], 0.3)
    write_run([0.9], agent="trial", task="t1")
    assert board("rank, agent, ranked_by") == [
        [1, "honest", "confirmed_improvement"],
        [2, "lucky", "confirmed_improvement"],
        [None, "trial", "confirmed_improvement"],
    ]
    margin = 12.7062047 * (2 * 0.0002 / 2) ** 0.5 / 2
    assert board("confirmed_ci_low, confirmed_ci_high")[1] == approx([-margin, margin])


def test_performance_can_be_grouped_without_pooling_ablations():
    write_run([0.1], params={"x": 1})
    write_run([0.9], params={"x": 1})
    write_run([0.3], params={"x": 2})
    grouped = "SELECT entry, seed, task_version, avg(normalized_improvement) AS mean"
    assert rows(f"{grouped} FROM performance WHERE counted GROUP BY ALL ORDER BY ALL") == [
        {"entry": "a [x=1]", "seed": 0, "task_version": "v1", "mean": 0.1},
        {"entry": "a [x=2]", "seed": 0, "task_version": "v1", "mean": 0.3},
    ]


@pytest.fixture
def imported(cli, shared, tmp_path):
    """Import files of ../shared/reference into a new store, and return a query's rows."""

    def query(name, *files):
        store = tmp_path / Path(files[-1]).stem
        shutil.rmtree(store, ignore_errors=True)
        for file in files:
            assert (
                cli("import", "scores", shared / "reference" / file, "--store", store).status == 0
            )
        return rows(f"FROM {name}", store=store)

    return query


def test_entries_with_nearly_the_same_scores_have_nearly_the_same_interval(imported):
    first, *others = (
        [r["ci_low"], r["ci_high"]] for r in imported("leaderboard", "studies/blow.csv")
    )
    assert others == [approx(first, abs=0.01)] * 2
    assert first[1] < 0.5


def test_the_order_of_rounds_changes_no_figure(imported):
    first, second = (imported("leaderboard", f"studies/pairing{n}.csv") for n in ("", 2))
    assert first == [approx(row) for row in second]
    assert None not in [row[name] for row in first for name in ("win_rate", "sem_rounds")]


def test_a_newcomer_leaves_the_papers_ranks_as_they_were(imported):
    before = imported("leaderboard", "papers/scores_2026.csv")
    *after, newcomer = imported("leaderboard", "papers/scores_2026.csv", "studies/newcomer.csv")
    assert (after, len(after)) == ([approx(row) for row in before], 6)
    assert (newcomer["agent"], newcomer["rank"]) == ("newcomer", None)


def test_an_unchanged_privacy_baseline_beats_none_of_the_2025_agents(imported):
    table = imported("published WHERE paper = '2025' AND 'Privacy' IN task", "studies/priv.csv")
    *papers, own = table
    assert [own["value"], own["baseline"]] == approx([0.8214, 0.8214])
    assert (len(papers), all(row["value"] < own["value"] for row in papers)) == (5, True)
    assert "AUC" in own["note"]
