"""The best step and the selected step mean the same in Python, in SQL and in every display."""

import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from studies import write_run

import fmlbench
from fmlbench.ranking import best_step, goal_sign, selected_step
from fmlbench.store.selection import selections

from support import rows

# Few distinct values, so that ties are common. None is a step that failed.
scores = st.sampled_from([None, None, -1.0, -0.0, 0.0, 0.5]) | st.floats(-1e9, 1e9)
runs = st.tuples(st.sampled_from(["max", "min"]), st.lists(scores, min_size=1, max_size=7))

LAY_RUNS = """
CREATE TABLE no_runs AS FROM runs;
CREATE TABLE made (run_id VARCHAR, goal VARCHAR, step BIGINT, val_score DOUBLE);
CREATE OR REPLACE VIEW runs AS
FROM no_runs UNION ALL BY NAME SELECT DISTINCT run_id, goal, 't' AS task FROM made;
CREATE OR REPLACE VIEW logged_runs AS FROM runs;
CREATE OR REPLACE VIEW steps_and_baselines AS
SELECT run_id, step, val_score, val_score IS NOT NULL AS valid, step AS test_score FROM made;
"""


def test_sql_and_python_choose_the_same_steps():
    db = fmlbench.connect()
    db.execute(LAY_RUNS)

    @settings(max_examples=25)
    @given(st.lists(runs, min_size=10, max_size=20))
    @example([("max", [0.5, 0.5, 0.5]), ("min", [0.5, None]), ("min", [0, 2, None, 1, 1])])
    @example([("max", [None]), ("max", [-1, -0.0, 0.0]), ("min", [1, 0.0, -0.0])])
    def agree(study):
        made = [
            {"run_id": str(number), "goal": goal, "step": step, "val_score": score}
            for number, (goal, run) in enumerate(study)
            for step, score in enumerate(run)
        ]
        db.register("drawn", pa.Table.from_pylist(made[::-1]))  # so that order breaks no tie
        db.execute("DELETE FROM made; INSERT INTO made BY NAME FROM drawn")
        chosen = selections(db)
        figures = "[selected_step, best_step, selected_test], [selected_val, best_val]"
        performance = {
            run_id: rest
            for run_id, *rest in db.execute(f"SELECT run_id, {figures} FROM performance").fetchall()
        }
        curve = "SELECT run_id, list(best_val ORDER BY step) FROM best_so_far GROUP BY run_id"
        curves = dict(db.execute(curve).fetchall())
        for number, (goal, run) in enumerate(study):
            by_step, run_id = dict(enumerate(run)), str(number)
            selected = selected_step(by_step, goal)
            assert chosen[run_id] == (best_step(by_step, goal), selected)
            assert performance[run_id] == [[selected] * 3, [by_step.get(selected)] * 2]
            so_far = (best_step(dict(enumerate(run[: step + 1])), goal) for step in by_step)
            assert curves[run_id] == [by_step.get(step) for step in so_far]

    agree()
    for goal in ("max", "min"):
        assert db.execute("SELECT goal_sign(?)", [goal]).fetchall() == [(goal_sign(goal),)]


def test_an_import_without_validation_scores_has_a_selected_step_but_no_best(cli):
    write_run([None, (None, 0.3), (None, 0.9)], (None, 0.1))
    assert rows("SELECT selected_step, selected_val, selected_test FROM performance") == [
        {"selected_step": 2, "selected_val": None, "selected_test": 0.3}
    ]
    shown = cli("show", "latest").out
    assert "Step 2 is selected as the run's result.\n" in shown
    assert starred(shown) == []


def starred(shown):
    return [int(line.split()[0].lstrip("├─")) for line in shown.splitlines() if " *  " in line]


@pytest.mark.parametrize(
    ("goal", "steps", "best", "message"),
    [
        # The baseline scores 0.5.
        ("max", [0.4, 0.3], 0, "Step 1 is selected as the run's result, but the baseline beats it"),
        ("min", [0.7, 0.6], 0, "Step 2 is selected as the run's result, but the baseline beats it"),
        ("max", [None, 0.5], 0, "Step 2 is selected as the run's result, but it only equals"),
        ("min", [0.4, 0.4], 1, "Step 1 is selected as the run's result.\n"),
    ],
)
def test_show_and_its_patch_keep_best_and_selected_apart(cli, goal, steps, best, message):
    write_run(steps, 0.5, code=["x = 0\n", "x = 1\n", "x = 2\n"], goal=goal)
    shown, patch = cli("show", "latest").out, cli("show", "latest", "--patch")
    assert (starred(shown), message in shown) == ([best], True)
    assert (message in patch.err, "best" in patch.err) == (True, False)
    assert f"+x = {message.split()[1]}\n" in patch.out


def test_a_run_without_a_valid_step_has_only_a_best_step(cli):
    write_run([None], 0.5, code=["x = 0", "x = 1"])
    shown = cli("show", "latest").out
    assert (starred(shown), "No step is selected" in shown) == ([0], True)
    assert "no valid step" in cli("show", "latest", "--patch").err
