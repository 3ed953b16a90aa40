"""The shape of each search: who is whose parent, and when it debugs."""

import json
import zlib
from collections import Counter
from itertools import count

import pytest

import fmlbench
from fmlbench.agents.loading.registry import find_agent
from fmlbench.scheduler.job import run_job
from fmlbench.scheduler.planning import plan_resume, plan_run
from fmlbench.store.layout import Store

from model_server import ModelServer, Raw, asks_for_an_edit, scoring, shell_task, steps_of_latest
from support import column, rows, write_files

STRATEGIES = {
    "adaptive-search": ["window=2", "min_slope=1"],
    "ai-scientist": [],
    "ai-scientist-v2": [],
    "aide": [],
    "aira": [],
    "autoresearch": [],
    "fm-agent": ["cold_start=4"],
    "openevolve": ["migration_interval=1"],
}
CRASH = None


def drive(task, agent, settings, **options):
    """What `fmlbench run` does, without the cost of a sandbox and of its closing table."""
    found = find_agent(agent)
    pairs = (setting.split("=") for setting in settings)
    params = found.resolve_params({key: json.loads(value) for key, value in pairs})
    with fmlbench.open_lab(task, agent=agent, params=params, sandbox="none", **options) as lab:
        found.search(lab)
    return lab


def at(server):
    return {"model": "local-model", "base_url": server.url}


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


@pytest.fixture
def search(tmp_path, server):
    """Runs a strategy whose edits have these outcomes in turn. The baseline scores 0.5."""

    def run(agent, outcomes, *settings, goal="max", steps=None, words=None):
        marks, left, notes = count(1), iter(outcomes), count(1)

        def answer(prompt):
            if not asks_for_an_edit(prompt):
                return (words and words(prompt)) or f"Note <{next(notes)}>"
            outcome = next(left)
            return outcome if isinstance(outcome, str) else scoring(outcome, next(marks))

        server.answer = answer
        task = shell_task(tmp_path / goal, goal)
        lab = drive(task, agent, settings, steps=steps or len(outcomes), **at(server))
        assert next(left, "none left") == "none left"
        server.edit_prompts = [None, *filter(asks_for_an_edit, server.prompts)]  # by step
        return [(step.idea.partition(":")[0], step.parent.number) for step in lab.steps]

    return run


def parents(shape):
    return [parent for _, parent in shape]


def test_aide_drafts_five_then_debugs_four_deep_then_improves_the_best(search, server):
    outcomes = [0.1, 0.3, CRASH, 0.3, 0.2, *[CRASH] * 4, 0.4, 0.35, 0.1]
    assert search("aide", outcomes, "debug_prob=1") == [
        *[("draft", 0)] * 5,
        *[("debug", 3), ("debug", 6), ("debug", 7), ("debug", 8)],
        *[("improve", 2), ("improve", 10), ("improve", 10)],
    ]
    assert "too risky" in server.edit_prompts[6]
    assert "Step 1 (0.1) draft: Plan 1. Review: Note <1>" in server.edit_prompts[10]
    assert "+VAL=0.1" in server.prompts[1]  # a review sees the change itself


def test_aide_follows_the_goal_and_drafts_while_nothing_works(search):
    shape = search(
        "aide", [CRASH, CRASH, 0.4, 0.3, 0.9, 0.9], "num_drafts=1", "debug_prob=0", goal="min"
    )
    assert shape == [*[("draft", 0)] * 3, ("improve", 3), ("improve", 4), ("improve", 4)]


def test_aira_expands_by_uct_and_repairs_at_once(search):
    outcomes = [0.9, CRASH, 0.1, 0.8, *[CRASH] * 4, 0.8, 0.8, 0.2, 0.2]
    assert search("aira", outcomes) == [
        *[("draft", 0), ("draft", 0), ("debug", 2)],
        *[("improve", 1), ("improve", 1), ("debug", 5), ("debug", 6), ("debug", 7)],
        # 0.94 + 1.41 √(ln 3 / 2) beats 0 + 1.41 √(ln 3), and the failed child ranks last.
        *[("improve", 4), ("improve", 4)],
        # 0.91 + 1.41 √(ln 5 / 4) = 1.80 still beats 1.41 √(ln 5) = 1.79.
        *[("improve", 9), ("improve", 9)],
    ]


def test_aira_explores_the_less_visited_branch(search):
    assert parents(search("aira", [0.9, 0.1, *[0.8] * 4], "uct_c=3")) == [0, 0, 1, 1, 2, 2]


def test_autoresearch_keeps_strict_gains_and_retries_from_the_incumbent(search, server):
    outcomes = [0.5, 0.6, 0.4, CRASH, CRASH, CRASH, CRASH, 0.7, 0.1]
    assert search("autoresearch", outcomes) == [
        *[("try", 0), ("try", 0), ("try", 2)],
        *[("try", 2), ("retry", 2), ("retry", 2)],
        *[("try", 2), ("retry", 2), ("try", 8)],
    ]
    assert all(word in server.edit_prompts[6] for word in ("Note <4>", "too risky", "+RISK=0.9"))
    assert "[discarded] Step 3" in server.prompts[-2]


def test_ai_scientist_gives_each_idea_its_runs_from_the_baseline(search, server):
    outcomes = [0.9, CRASH, 0.2, 0.3, *[CRASH] * 4, 0.6, "IDEA_COMPLETE", 0.7]
    settings = ("num_ideas=3", "max_runs=3", "num_reflections=2")
    assert search("ai-scientist", outcomes, *settings, steps=10) == [
        *[("idea 1, run 1", 0), ("idea 1, run 2", 1), ("idea 1, debug 2", 2), ("idea 1, run 3", 3)],
        *[("idea 2, run 1", 0), *[("idea 2, debug 1", step) for step in (5, 6, 7)]],
        *[("idea 3, run 1", 0), ("idea 1, run 1", 0)],
    ]
    brainstorms = [prompt for prompt in server.prompts if "one more research idea" in prompt]
    assert len(brainstorms) == 3
    assert "Note <2>" in brainstorms[2]
    assert "Step 1" not in brainstorms[2]  # ideas are independent of results


def test_ai_scientist_drops_an_idea_that_is_published(search, server, web, monkeypatch):
    papers = {"data": [{"title": "Old news", "year": 1990, "abstract": None}]}
    write_files(web.folder, {"graph/v1/paper/search": json.dumps(papers)})
    monkeypatch.setenv("FMLBENCH_S2_URL", web.url)
    replies = iter(["Old idea", "SEARCH drop-out", "KNOWN", "New idea", "SEARCH: x", "**NOVEL**"])
    settings = ("novelty_check=true", "num_reflections=1")
    search("ai-scientist", [0.6], *settings, words=lambda prompt: next(replies))
    assert "query=drop+out" in web.requests[0]
    assert "Old news (1990)" in server.prompts[2]
    assert "New idea" in server.edit_prompts[1]
    assert column("SELECT count(*) FROM events WHERE type = 'value_recorded'") == [2]


def test_ai_scientist_goes_on_when_the_literature_search_fails(search, web, monkeypatch):
    monkeypatch.setenv("FMLBENCH_S2_URL", web.url)
    replies = iter(["An idea", "SEARCH x", "KNOWN"])
    settings = ("novelty_check=true", "num_reflections=1")
    assert search("ai-scientist", [0.6], *settings, words=lambda prompt: next(replies))
    assert len(web.requests) == 1


def test_ai_scientist_v2_passes_its_best_step_through_four_stages(search, server):
    first, second = [0.2, 0.4, CRASH, 0.3, 0.1, 0.1], [0.45, CRASH, 0.3]
    third, fourth = [0.6, 0.7, 0.1, 0.8, 0.1, 0.1], [0.9, 0.1, 0.1]
    settings = ("num_parallel=3", "debug_prob=1", "stage_budgets=[0.34,0.17,0.34,0.15]")
    assert search("ai-scientist-v2", [*first, *second, *third, *fourth], *settings) == [
        *[("stage 1, draft", 0)] * 3,
        *[("stage 1, debug", 3), ("stage 1, improve", 2), ("stage 1, improve", 1)],
        *[("stage 2, improve", 2)] * 3,
        *[("stage 3, draft", 7)] * 3,
        *[("stage 3, improve", 11), ("stage 3, improve", 10), ("stage 3, improve", 12)],
        *[("stage 4, improve", 13)] * 3,
    ]
    second_idea = "Note <6>"  # each takes three calls
    assert [second_idea in server.edit_prompts[step] for step in (1, 2, 5, 7)] == [0, 1, 1, 1]
    assert "Tune the hyper-parameters" in server.edit_prompts[7]
    assert sum("set the aims" in prompt for prompt in server.prompts) == 2


def test_openevolve_breeds_within_islands_until_they_migrate(search):
    outcomes = [0.6, 0.7, 0.8, *[0.1] * 9]
    # With no archive, parents are drawn by fitness.
    settings = ("exploration_prob=1", "exploitation_prob=0", "migration_interval=2")
    shape = search("openevolve", [*outcomes, *[0.1] * 12], *settings)
    assert [label for label, _ in shape] == [f"island {n}, mutate" for n in (1, 2, 3)] * 8
    foreign = [(n, p) for n, p in enumerate(parents(shape), 1) if p and (n - p) % 3]
    assert foreign
    assert all(step > 6 and parent in (1, 2, 3) for step, parent in foreign)


def test_openevolve_draws_from_the_archive(search):
    settings = ("exploration_prob=0", "exploitation_prob=1", "archive_size=1")
    assert parents(search("openevolve", [0.6, 0.8, 0.7, 0.1, 0.1, 0.9, 0.1], *settings)) == [
        *[0, 0, 0, 2, 2, 2, 6]
    ]


def test_openevolve_repairs_a_failed_parent_only_twice(search):
    settings = ("exploration_prob=1", "exploitation_prob=0", "debug_prob=1", "num_islands=1")
    depth = {0: 0}
    for step, (label, parent) in enumerate(search("openevolve", [CRASH] * 14, *settings), 1):
        depth[step] = depth[parent] + 1
        assert label.endswith("debug") == (depth[parent] in (1, 2))
    assert max(depth.values()) > 3


def test_adaptive_search_forks_from_its_best_steps_once_it_stalls(search, server):
    trunk = [0.6, 0.7, 0.1, 0.1, 0.1]
    shape = search("adaptive-search", [*trunk, 0.1, 0.65, *[0.1] * 14], "window=3", "max_reach=9")
    assert shape == [
        *[("try", 0), ("try", 1), *[("try", 2)] * 3],
        *[("branch 1, try", 2), ("branch 2, try", 1)],
        *[("branch 1, try", 2), ("branch 2, try", 7)] * 7,
    ]
    ideas = [None, *(prompt for prompt in server.prompts if not asks_for_an_edit(prompt))]
    assert [step for step in range(1, 22) if "another mechanism" in ideas[step]] == [7]
    assert [step for step in range(1, 22) if "a substantial change" in ideas[step]] == [
        *range(16, 22)
    ]


def test_adaptive_search_does_not_fork_for_three_steps(search):
    assert search("adaptive-search", [0.1] * 6, "window=2") == [("try", 0)] * 6


def test_fm_agent_clusters_its_cold_start_onto_islands(search, server):
    def kind(word, value):
        return scoring(value).replace("edit 0", f"{word} " * 20)

    drafts = [kind("tree", 0.6), kind("net", 0.7), kind("tree", 0.8), kind("net", 0.3)]
    settings = ("cold_start=4", "num_islands=2", "num_clusters=1", "crossover_prob=0")
    outcomes = [*drafts, CRASH, 0.1, CRASH, 0.1, 0.1, 0.1]
    assert search("fm-agent", outcomes, *settings, "migration_interval=2") == [
        *[("cold start", 0)] * 4,
        *[("island 1, mutate", 3), ("island 2, mutate", 2)],
        *[("island 1, debug", 5), ("island 2, mutate", 2)],
        *[("island 1, mutate", 3), ("island 2, mutate", 3)],
    ]
    assert len(set(server.edit_prompts[1:5])) == 4


def test_fm_agent_crosses_with_the_elite(search, server):
    settings = ("cold_start=2", "num_islands=2", "crossover_prob=1", "elite_size=1")
    assert search("fm-agent", [0.6, 0.7, 0.1, 0.1], *settings)[2:] == [
        ("island 1, mutate", 2),
        ("island 2, crossover with step 2", 1),
    ]
    assert "+VAL=0.7" in server.edit_prompts[4]


def test_fm_agent_spreads_its_parents_when_the_pressure_is_off(search):
    def first_parents(pressure):
        settings = ("cold_start=3", "num_islands=1", "crossover_prob=0", f"pressure={pressure}")
        return set(parents(search("fm-agent", [0.9, 0.8, 0.7, *[0.1] * 5], *settings))[3:])

    assert first_parents(100) == {1}
    assert len(first_parents(0)) > 1


@pytest.mark.parametrize("agent", STRATEGIES)
def test_the_mutator_drives_it_through_its_whole_budget(agent, tmp_path):
    lab = drive(shell_task(tmp_path / "toy"), agent, STRATEGIES[agent], model="mutator", steps=20)
    assert len(lab.steps) == 20
    assert {step.status for step in lab.steps} == {"ok", "crashed"}
    assert lab.best.score > 0.5
    assert all(step.files != step.parent.files for step in lab.steps)


def test_the_mutator_is_the_model_in_the_tables_and_resumes_on_workers(tmp_path, cli, store):
    task, options = shell_task(tmp_path / "toy"), ("--steps=12", "--workers=3", "--model=mutator")
    ran = cli("run", task, "openevolve", *options)
    assert ran.status == 0, ran.err
    assert rows("SELECT model, cost_usd FROM cost") == [{"model": "mutator", "cost_usd": 0}]
    unbroken = steps_of_latest()

    def interrupt(report):
        if report.step == 7:
            raise KeyboardInterrupt

    (cell,) = plan_run(Store.open(store), task, "openevolve", model="mutator", steps=12).cells
    with pytest.raises(KeyboardInterrupt):
        run_job(cell.job(Store.open(store)), interrupt)
    assert cli("resume", "latest").status == 0
    assert steps_of_latest() == unbroken


@pytest.mark.parametrize("agent", STRATEGIES)
def test_a_resumed_run_equals_an_unbroken_one_and_pays_for_nothing_twice(
    agent, tmp_path, server, store
):
    def answer(prompt):
        mark = zlib.crc32(prompt.encode())
        outcome = CRASH if mark % 4 == 0 else mark % 97 / 100
        return scoring(outcome, mark) if asks_for_an_edit(prompt) and mark % 5 else f"Note {mark}"

    server.answer = answer
    task = shell_task(tmp_path / "toy")
    unbroken = drive(task, agent, STRATEGIES[agent], steps=8, **at(server)).steps
    asked = list(server.prompts)
    cut = len(asked) * 3 // 4
    server.script, server.prompts = [*map(answer, asked[:cut]), Raw(401)], []
    with pytest.raises(fmlbench.FmlbenchError, match="401"):
        drive(task, agent, STRATEGIES[agent], steps=8, **at(server))
    (journal,) = store.glob("runs/*.jsonl")
    reports = []
    run_job(plan_resume(Store.open(store), journal.stem, agent=agent), reports.append)
    assert reports[-1].error is None
    assert [
        (step["parent_step"], step["idea"], step["val_score"]) for step in steps_of_latest()
    ] == [(step.parent.number, step.idea, step.score) for step in unbroken]
    assert len(unbroken) == 8
    assert Counter(server.prompts) == Counter([*asked, asked[cut]])


def test_proposals_that_were_paid_for_are_run_when_the_tokens_end(tmp_path, server, cli):
    server.answer = lambda prompt: scoring(0.6, len(server.prompts))
    task = shell_task(tmp_path / "toy")
    assert cli("run", task, "openevolve", *server.options, "--max-tokens", 3000).status == 0
    assert len(steps_of_latest()) == len(server.prompts) == 2
    assert column("SELECT stop_reason FROM runs") == ["max_tokens"]
