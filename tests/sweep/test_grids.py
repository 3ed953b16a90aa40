"""`grid` in an [[entry]], and the agent and the study that it was made for."""

import json

import pytest
from sweep.grids import write_sweep
from sweep.landscapes import landscape

import fmlbench
from fmlbench.agents import breadth

from model_server import ModelServer, scoring, shell_task
from support import rows

ENTRY = 'tasks = ["toy"]\n[[entry]]\nagent = "mine.py"\n'
BREADTH = 'tasks = ["toy"]\n[[entry]]\nagent = "breadth"\nmodel = "mutator"\n'


def test_each_combination_is_an_entry_and_a_wider_grid_adds_only_the_new_ones(task, cli):
    def sweep(scales):
        entry = {"agent": "mine.py", "grid": {"scale": scales, "model": {"temperature": [0, 1]}}}
        study = write_sweep(task.parent, entry=[entry], steps=0, set={"scale": 9, "usd": 2})
        return cli("sweep", study, "--format", "json")

    assert "mine [scale=1.0, model.temperature=0] on toy" in sweep([1]).err
    wider = sweep([1.0, 2])
    assert "4 runs; 2 done, 2 missing" in wider.err
    assert [row["grid"] for row in wider.json] == [
        f"scale={scale}, model.temperature={heat}" for scale in (1.0, 2.0) for heat in (0, 1)
    ]
    assert [json.loads(row["params"]) for row in rows("FROM runs ORDER BY started_at")] == [
        {"scale": scale, "model.temperature": heat, "usd": 2} for scale in (1, 2) for heat in (0, 1)
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ENTRY + "grid = { scale = 1 }", "entry[1]: grid takes a list of values"),
        (ENTRY + "grid = { scale = [] }", "as in scale = [1, 2]"),
        (ENTRY + "grid = [1, 2]", "entry[1].grid: Input should be a valid dictionary"),
        (ENTRY + "grid = { scal = [1] }", "Did you mean scale?"),
        (ENTRY + 'grid = { scale = [1, "2"] }', "takes a value like its default"),
        (ENTRY + "grid = { scale = [1, nan] }", "finite"),
        (ENTRY + "grid = { scale = [1] }\nset = { scale = 2 }", "both `set` and `grid`"),
        (ENTRY + 'grid.model.seed = [1]\nset = { "model.seed" = 2 }', "both `set` and `grid`"),
        (ENTRY + 'grid = { model = ["a", "b"] }', "List them in `models`"),
        (ENTRY + "grid = { steps = [1, 2] }", "an [[entry]] for each value"),
        (ENTRY + "grid = { seed = [1, 2] }", "`rounds` varies it"),
        ("grid = { scale = [1] }\n" + ENTRY, "Move it into an [[entry]]"),
        (ENTRY + f"grid = {{ scale = {[1] * 500}, usd = {[1] * 500} }}", "asks for 250,000 runs"),
        pytest.param(
            ENTRY + "".join(f"grid.k{n} = [1, 2]\n" for n in range(15_000)),
            "may have 200,000",
            id="a count with too many digits to print",
        ),
        (
            ENTRY.replace("mine.py", "random-search") + "grid.model.temperature = [0, 1]",
            "takes no settings of a model",
        ),
        (BREADTH + "grid = { explore = [0, 50] }", "from 0 to 1, not 50"),
        (BREADTH + "grid = { explore = [-0.1] }", "from 0 to 1, not -0.1"),
    ],
    ids=lambda text: text[-40:],
)
def test_a_wrong_grid_is_named_before_anything_runs(task, store, cli, text, message):
    ran = cli("sweep", write_sweep(task.parent, {"study.toml": text}))
    assert (ran.status, message in ran.err) == (2, True), ran.err
    assert not store.exists()


def test_the_command_line_replaces_every_model_of_a_file(task, cli):
    entries = [{"agent": "aide", "model": "a"}, {"agent": "aide", "model": "b"}]
    study = write_sweep(task.parent, entry=entries, agents=["random-search", "aira"], models=["c"])
    ran = cli("sweep", study, "--dry-run", "--no-measure", "--format", "json", "--model", "mutator")
    assert [(row["agent"], row["model"]) for row in ran.json] == [
        ("random-search", None),
        ("aira", "mutator"),
        ("aide", "mutator"),
    ]


def searched(task, explore, steps, **options):
    params = {"explore": explore}
    with fmlbench.open_lab(task, steps=steps, params=params, sandbox="none", **options) as lab:
        breadth.search(lab)
    return lab


@pytest.mark.parametrize(
    ("explore", "parents", "asked"),
    [(0, [0, 0, 2, 2, 2, 5], "Make one change"), (1, [0] * 6, "Draft a new approach")],
)
def test_breadth_refines_the_best_or_drafts_from_the_baseline(tmp_path, explore, parents, asked):
    scores = iter([0.6, 0.4, None, 0.45, 0.3, 0.9])  # lower is better, and the baseline has 0.5
    with ModelServer() as server:
        server.answer = lambda prompt: scoring(next(scores))
        task = shell_task(tmp_path / "toy", "min")
        lab = searched(task, explore, 6, model="local-model", base_url=server.url)
    assert [step.parent.number for step in lab.steps] == parents
    assert [asked in prompt for prompt in server.prompts] == [True] * 6
    assert all(f"Step {number} (" in server.prompts[-1] for number in range(1, 6))


def test_explore_is_the_share_of_new_ideas(tmp_path):
    lab = searched(shell_task(tmp_path / "toy"), 0.25, 60, model="mutator")
    new = [step for step in lab.steps if step.idea.startswith("explore")]
    assert 7 <= len(new) <= 23  # 15, and 2.4 standard deviations either way
    assert {step.parent for step in new} == {lab.baseline}


def test_only_refining_climbs_the_hill_and_new_ideas_find_a_peak(tmp_path):
    """tests/bench/bench_breadth.py has the whole experiment."""
    smooth, rugged = (landscape(tmp_path, name) for name in ("smooth", "rugged"))
    # No single move from the baseline scores above 0.321 on the hill, whose top is 0.5.
    assert searched(smooth, 1, 20, model="mutator").best.score < 0.33
    assert searched(smooth, 0, 20, model="mutator").best.score > 0.4
    assert searched(rugged, 1, 20, model="mutator").best.score > 0.5
