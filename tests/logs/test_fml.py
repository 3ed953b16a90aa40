"""Official results, against the official scorer's own numbers."""

import hashlib
import json
import math
import shutil

import numpy as np
import pytest
from pytest import approx

import fmlbench
from fmlbench.analysis.embeddings.embedder import embedded_text
from fmlbench.store.history import step_code
from fmlbench.store.layout import Store
from fmlbench.store.vector_parts import add_vectors

from support import EMBEDDER, column, rows, write_files

SAME_AS_OFFICIAL = {
    "performance": {
        "best_val": "best_val",
        "selected_test": "test_metric",
        "baseline_test": "baseline_test",
        "normalized_improvement": "normalized_improvement",
        "val_test_gap": "val_test_gap",
    },
    "step_rates": {"steps_executed": "total_steps", "success_rate": "valid_step_ratio"},
    "search_dynamics": {
        "auc": "auc_over_steps",
        "first_improvement_step": "first_improvement_step",
        "late_gain": "late_gain_fraction",
    },
    "cost": {"total_tokens": "total_tokens", "seconds": "total_duration_seconds"},
}
TIED = "aide/Data_Efficiency_easyfsl/20261225_105724"
NOT_A_NUMBER = "autoresearch/Causality_causalml/20261225_105802_d809d255"


@pytest.fixture
def reference(shared):
    return shared / "reference/fml"


@pytest.fixture
def expected(reference, cli):
    assert cli("import", "fml", reference / "results").out == "10 added, 0 unchanged\n"
    return json.loads((reference / "expected.json").read_text())


def by_place(query):
    statement = f"SELECT q.*, r.origin[5:] AS place FROM {query} AS q JOIN runs AS r USING (run_id)"
    return {row["place"]: row for row in rows(statement, embedder=EMBEDDER)}


def test_the_reference_runs_score_as_the_official_scorer_does(expected):
    assert expected[TIED]["best_step"] == 10
    expected[TIED]["best_step"] = 3
    expected[NOT_A_NUMBER]["valid_step_ratio"] -= 2 / 11
    for query, columns in SAME_AS_OFFICIAL.items():
        found = by_place(query)
        assert found.keys() == expected.keys()
        columns = columns | ({"best_step": "best_step"} if query == "performance" else {})
        for place, official in expected.items():
            ours = {name: found[place][own] for own, name in columns.items()}
            assert ours == approx({name: official[name] for name in ours}, abs=1e-9), place


def test_the_reference_runs_embed_the_official_text_and_spread_alike(expected, reference):
    """On the official vectors. bench_reference.py computes them all with the real model."""
    places = {row["run_id"]: place for place, row in by_place("runs").items()}
    vectors = {}
    for step in step_code(fmlbench.connect(), places):
        place = places[step.run_id]
        texts, saved = (
            expected[place]["embedded_text"],
            np.load(reference / f"embeddings/{place}.npz"),
        )
        found = hashlib.sha256(embedded_text(step.files).encode()).hexdigest()
        assert found == [texts["baseline_sha256"], *texts["step_sha256"]][step.step]
        vectors[step.code_hash] = [saved["baseline_embedding"], *saved["embeddings"]][step.step]
    add_vectors(Store.open(), EMBEDDER, list(vectors), np.stack(list(vectors.values())))

    diversity, exploration = by_place("diversity"), by_place("exploration")
    for place, official in expected.items():
        official["diversity"] = official["exploration_finite_metric_steps"]["spread"]
        official["diversity_all_steps"] = official["spread_all_steps"]
        ours = diversity[place] | exploration[place]
        for name in ("diversity", "diversity_all_steps", "reach", "uniqueness", "effective_dim"):
            assert ours[name] == approx(official[name], abs=1e-4), (place, name)


def test_the_same_runs_from_another_folder_add_nothing(expected, reference, cli, tmp_path):
    shutil.copytree(reference / "results/aide", tmp_path / "copy")
    assert cli("import", "fml", "copy", "--checkout", reference).out == "0 added, 3 unchanged\n"
    assert cli("verify").status == 0


def official_run(folder, task="Privacy_opacus", scores=(0.6, 0.7), **changes):
    steps = [
        {"step_id": number, "primary_metric": score, "val_result": {"success": True}}
        for number, score in enumerate(scores, start=1)
    ]
    summary = {
        "benchmark": task,
        "agent": "aide",
        "task_config": {"metric": "m", "metric_direction": "higher", "target_files": ["a.py"]},
        "baseline_primary_metric": 0.5,
        "best_val_metric": max(scores),
        "test_result": {"success": True, "primary_metric": 0.65},
        "val_steps": steps,
    }
    snapshot = json.dumps({"workspace/x/repo/a.py": "new\n"})
    files = {"step_snapshots/step_0001_code.json": snapshot}
    return write_files(folder, files | {"summary.json": json.dumps(summary | changes)})


def checkout(folder, task="Privacy_opacus", test=0.4):
    config = {"repo_dir": "workspace/repo", "target_files": ["a.py"]}
    results = {
        "x": {"means": {"m": test}},
        "y": {"means": {"m": test / 2}},
        "z": {"means": {"m": 9}},
    }
    datasets = f"benchmark: {{name: {task}}}\nmetrics: {{include_datasets: [x, y]}}"
    files = {
        f"ml_tasks/{task}/config.json": json.dumps(config),
        f"ml_tasks/{task}/baseline_results/test_info.json": json.dumps(results),
        "configs/tasks/task.yaml": datasets,
        "workspace/repo/a.py": "old\n",
    }
    return write_files(folder, files)


def test_a_bad_run_is_named_and_the_rest_come_in(cli, tmp_path):
    official_run(tmp_path / "results/good")
    write_files(official_run(tmp_path / "results/cut"), {"summary.json": '{"benchmark": '})
    official_run(tmp_path / "results/odd", val_steps=[{"step_id": "first"}])
    (official_run(tmp_path / "results/unfinished") / "summary.json").unlink()
    official_run(tmp_path / "results/old_deprecated", agent="ignored")
    ran = cli("import", "fml", "results")
    assert (ran.status, ran.out) == (1, "1 added, 0 unchanged, 3 skipped\n")
    for said in (
        "cut: summary.json is not JSON",
        "odd: val_steps.0.step_id",
        "unfinished: it has no",
    ):
        assert said in ran.err
    assert column("SELECT origin FROM runs") == ["fml:good"]


def test_a_stray_byte_in_a_summary_changes_no_other_letter(cli, tmp_path):
    summary = official_run(tmp_path / "run", agent="AGENT", model="MODEL") / "summary.json"
    written = summary.read_bytes().replace(b"AGENT", "René".encode()).replace(b"MODEL", b"\xe9")
    summary.write_bytes(written)
    assert cli("import", "fml", "run").status == 0
    assert column("SELECT agent FROM runs") == ["René"]


def test_what_was_not_recorded_is_null_until_a_checkout_supplies_it(cli, tmp_path):
    official_run(tmp_path / "run")
    assert "--checkout" in cli("import", "fml", "run").err
    [run] = rows("FROM performance JOIN cost USING (run_id) JOIN runs USING (run_id)")
    unknown = ("normalized_improvement", "total_tokens", "seconds", "started_at", "seed")
    assert ([run[name] for name in unknown], run["selected_test"]) == ([None] * 5, 0.65)
    assert column("SELECT code_hash IS NULL FROM steps ORDER BY step") == [False, True]
    assert "lacks the code" in cli("show", "latest", "--step", 1, "--patch").err

    again = ("import", "fml", "run", "--checkout", checkout(tmp_path / "official"))
    assert "--replace" in cli(*again).err
    assert cli(*again, "--replace").status == 0
    assert column("SELECT normalized_improvement FROM performance") == [approx(0.65 - 0.3)]
    assert "-old\n+new\n" in cli("show", "latest", "--step", 1, "--patch").out


def test_unlearning_is_scored_on_the_log_scale(cli, tmp_path):
    task = "Unlearning_open_unlearning"
    test = {"success": True, "primary_metric": 1e-2}
    official_run(tmp_path / "run", task, (1e-9, 1e-3, 0), test_result=test)
    cli("import", "fml", "run", "--checkout", checkout(tmp_path / "official", task, 4e-8))
    [run] = rows("FROM performance")
    baseline = -math.log10(3e-8)
    assert (run["best_step"], run["best_val"]) == (2, approx(3))
    assert run["normalized_improvement"] == approx((baseline - 2) / baseline)
    assert column("SELECT status FROM steps ORDER BY step") == ["ok", "ok", "no_result"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["fml", "."], "no summary.json"),
        (["fml", "absent"], "does not exist"),
        (["mlebench", "."], "Did you mean mle-bench"),
        (["mle-bench", "."], "--name"),
        (["scores", "."], "not a file"),
    ],
)
def test_a_wrong_call_is_explained(cli, store, arguments, said):
    ran = cli("import", *arguments)
    assert (ran.status, said in ran.err, store.exists()) == (2, True, False)
