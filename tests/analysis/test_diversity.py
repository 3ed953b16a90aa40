"""Diversity and its correlation, against plain implementations on the real model and SciPy."""

import functools
import json
import random

import numpy as np
import pytest
import statsmodels.api as sm
from pytest import approx
from scipy import stats
from statsmodels.stats.multitest import multipletests

from fmlbench import open_lab

from support import EMBEDDER, ROOT, column, edit_task, model, rows, scripted_run, start, write_task


@functools.cache
def plain_model():
    from transformers import AutoModel, AutoTokenizer

    return AutoTokenizer.from_pretrained(EMBEDDER), AutoModel.from_pretrained(EMBEDDER).eval()


def plain_embedding(files):
    import torch

    tokenizer, network = plain_model()
    text = "\n".join(files[path] for path in sorted(files) if path != "notes.txt")
    total = np.zeros(768)
    tokens = tokenizer(text, add_special_tokens=False)["input_ids"] if text.strip() else []
    for first in range(0, len(tokens), 510):
        piece = [tokenizer.bos_token_id, *tokens[first : first + 510], tokenizer.eos_token_id]
        with torch.no_grad():
            total += network(torch.tensor([piece])).last_hidden_state[0, 0].numpy()
    return total


def spread(steps):
    vectors = np.array([plain_embedding(step.files) for step in steps])
    return np.linalg.norm(vectors - vectors.mean(axis=0), axis=1).mean()


def test_diversity_equals_the_plain_method(task, cli):
    edit_task(task, '"extra/*.py"', '"extra/*.py", "notes.txt"')
    long = {"extra/long.py": (ROOT / "fmlbench/errors.py").read_text() + "# <s> é </s>"}
    edits = [model(0.6), model(0.6), long, long | model(0.7), {"notes.txt": "left out"}]
    lab = scripted_run(task, [*edits, {"model.py": " \n"}, {"train.py": "rejected"}])
    scripted_run(task, [{"model.py": "1 / 0"}], seed=1)
    scripted_run(task, [], seed=2)

    # In a process of its own, which has imported nothing of the model's yet.
    out, err = start("query", "diversity", "--embedder", EMBEDDER, "--format", "json").communicate()
    first, none_valid, no_steps = json.loads(out)
    assert first["diversity"] == approx(spread(lab.steps[:5]), abs=1e-4)
    assert first["diversity_all_steps"] == approx(spread(lab.steps), abs=1e-4)
    assert first["embedder"] == EMBEDDER
    assert (none_valid["diversity"], none_valid["diversity_all_steps"]) == (None, 0)
    assert (no_steps["diversity"], no_steps["diversity_all_steps"]) == (None, None)

    again = cli("query", "diversity", "--embedder", EMBEDDER, "--format", "json")
    assert again.json == json.loads(out)
    assert ("Loading" in err, "Loading" in again.err) == (True, False)
    assert column("SELECT count(*) = count(DISTINCT code_hash) FROM embeddings") == [True]


def test_an_embedder_is_never_swapped_in_silence(task, cli, tiny_embedder):
    scripted_run(task, [model(0.6)])
    failed = cli("query", "diversity", "--embedder", "./absent")
    assert (failed.status, failed.out, "--embedder" in failed.err) == (1, "", True)
    assert cli("sql", "FROM performance", "--embedder", "./absent").status == 0

    ran = cli(
        "sql", "FROM diversity", "--embedder", f"./absent,{tiny_embedder}", "--format", "json"
    )
    assert ran.json[0]["embedder"] == tiny_embedder
    assert "could not load ./absent" in ran.err


def test_the_default_embedder_is_graphcodebert(cli):
    assert "microsoft/graphcodebert-base" in cli("doctor").out


def test_correlations_equal_scipys_for_either_goal(tmp_path, tiny_embedder):
    rng = random.Random(0)
    signs = {"down": -1, "up": 1}
    for name, sign in signs.items():
        task = write_task(tmp_path / name, "max" if sign > 0 else "min")
        for seed in range(9):
            padding = [
                f"# {rng.getrandbits(8 * rng.randint(1, 60))}" for _ in range(rng.randint(2, 4))
            ]
            edits = [model(rng.random(), round(rng.random(), 1), before=text) for text in padding]
            scripted_run(task, edits, steps=4, seed=seed, agent="ab"[seed % 2 * (sign > 0)])
    with pytest.raises(KeyboardInterrupt), open_lab(task, agent="a", steps=4, seed=20) as lab:
        lab.step(model(0.9))
        raise KeyboardInterrupt

    runs = rows(
        "SELECT p.*, diversity FROM diversity JOIN performance AS p USING (run_id) "
        "WHERE status = 'finished'",
        embedder=tiny_embedder,
    )
    valid = {run["run_id"]: run["steps_valid"] for run in rows("FROM step_rates")}
    table = rows("FROM diversity_correlation", embedder=tiny_embedder)
    assert [(row["task"], row["n"], row["left_out"]) for row in table] == [
        ("down", 9, 0),
        ("up", 9, 1),
    ]
    for row in table:
        own = [run for run in runs if run["task"] == row["task"]]
        x = [run["diversity"] for run in own]
        y = [signs[row["task"]] * run["performance"] for run in own]
        pearson = stats.pearsonr(x, y)
        assert (row["pearson_r"], row["pearson_p"]) == approx(tuple(pearson), abs=1e-9)
        assert (row["pearson_low"], row["pearson_high"]) == approx(
            tuple(pearson.confidence_interval())
        )
        assert (row["spearman_rho"], row["spearman_p"]) == approx(
            tuple(stats.spearmanr(x, y)), abs=1e-9
        )

        design = [[run["diversity"], 1, valid[run["run_id"]], run["agent"] == "b"] for run in own]
        design = np.array(design, float)[:, : 3 if row["task"] == "down" else 4]
        selected = [signs[row["task"]] * run["selected_test"] for run in own]
        fit = sm.OLS(selected, design).fit()
        # With one agent the test is the usual one; with two, its degrees of freedom differ.
        assert (row["adjusted_p"] == approx(fit.pvalues[0])) == (row["task"] == "down")
        assert row["adjusted_r"] == approx(
            fit.tvalues[0] / np.hypot(fit.tvalues[0], fit.df_resid**0.5)
        )
    for test in ("pearson", "spearman", "adjusted"):
        holm = multipletests([row[f"{test}_p"] for row in table], method="holm")[1]
        assert [row[f"{test}_p_holm"] for row in table] == approx(holm)


def test_holm_equals_statsmodels_with_ties_and_gaps():
    family = [0.04, 0.01, None, 0.04, 0.5, 0.011, 0.9]
    adjusted = column("SELECT holm(p, $1) FROM unnest($1) AS family(p)", family)
    assert adjusted.pop(2) is None
    assert adjusted == approx(multipletests([p for p in family if p], method="holm")[1])


def test_a_correlation_that_the_runs_cannot_support_is_null_with_a_reason(task, tiny_embedder):
    notes = []
    for seed in range(3):
        scripted_run(task, [model(0.6), model(0.6, before="#" * (seed + 1))], seed=seed)
        (row,) = rows("FROM diversity_correlation", embedder=tiny_embedder)
        assert [row[name] for name in ("pearson_r", "spearman_p", "adjusted_r")] == [None] * 3
        notes.append(row["note"])
    assert notes == ["fewer than 3 runs"] * 2 + ["diversity or performance is constant"]
