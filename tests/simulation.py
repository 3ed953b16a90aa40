"""Many simulated studies of 8 tasks and 3 rounds in one connection, each as a profile of its own.

The runs, steps and diversities are made up; the queries are the real ones. Scores are log-normal
here, and like the 2026 paper's in `paper_like`.
"""

import numpy as np
import pyarrow as pa

import fmlbench

TASKS, ROUNDS = 8, 3
TASK_SD = LUCK_SD = 0.5
SCALE = 0.05


def lognormal(rng, sd, *shape):
    """With a mean of 1."""
    return np.exp(sd * rng.normal(size=shape) - sd * sd / 2)


def percentages(shares):
    return {name: 100 * float(share) for name, share in shares.items()}


def answer(query, scores, diversity=None, steps=None, grid=False):
    """The arrays are by study, task, agent and round. `steps` counts the valid ones.

    With `grid`, the agents are one, and their numbers are the values of its parameter.
    """
    study, task, agent, seed = np.indices(scores.shape).reshape(4, -1)
    figures = {"study": study, "task": task, "agent": agent, "seed": seed, "score": scores.ravel()}
    figures["diversity"] = (scores if diversity is None else diversity).ravel()
    if steps is None:
        steps = np.random.default_rng(0).integers(1, 5, scores.size)
    figures |= {"id": np.arange(scores.size), "steps": steps.ravel(), "grid": [grid] * scores.size}
    with fmlbench.connect() as db:
        db.register("figures", pa.table(figures))
        db.execute(_LAY_STUDIES)
        return db.sql(query).to_arrow_table().to_pandas()


_LAY_STUDIES = """
CREATE TABLE made_runs AS FROM logged_runs UNION ALL BY NAME
SELECT
    id::VARCHAR AS run_id, study::VARCHAR AS profile, task::VARCHAR AS task,
    if(grid, 'a', agent::VARCHAR) AS agent, if(grid, to_json({'k': agent}), NULL) AS params,
    seed, seed AS round,
    'finished' AS status, 'native' AS origin, 'max' AS goal,
    0 AS baseline_val, 0 AS baseline_test, 1 AS metric_best, 0 AS metric_worst
FROM figures;
CREATE TABLE made_steps AS FROM steps UNION ALL BY NAME
SELECT
    id::VARCHAR AS run_id, unnest(range(1, 1 + steps)) AS step, true AS valid,
    score AS val_score, score AS test_score
FROM figures;
CREATE OR REPLACE VIEW logged_runs AS FROM made_runs;
CREATE OR REPLACE VIEW steps AS FROM made_steps;
CREATE OR REPLACE VIEW diversity AS
SELECT id::VARCHAR AS run_id, diversity, 'none' AS embedder FROM figures;
CREATE OR REPLACE VIEW exploration AS
SELECT run_id, NULL AS reach, NULL AS uniqueness, NULL AS effective_dim FROM made_runs;
CREATE OR REPLACE VIEW substantive_diversity AS
SELECT run_id, NULL AS substantive_diversity FROM made_runs;
CREATE OR REPLACE VIEW contribution AS SELECT run_id, NULL AS contribution_rate FROM made_runs;
CREATE TEMP MACRO embedder_loads(run_id) AS false;
"""


def comparisons(studies, gain, agents=2):
    """Agent 0 scores `gain` times the others, on average over tasks that suit each differently."""
    rng = np.random.default_rng(1)
    scores = SCALE * lognormal(rng, TASK_SD, studies, TASKS, 1, 1)
    scores = scores * lognormal(rng, 0.25, studies, TASKS, agents, 1)
    scores = scores * lognormal(rng, LUCK_SD, studies, TASKS, agents, ROUNDS)
    scores[:, :, 0] *= gain
    table = answer("FROM compare", scores)
    truth = SCALE * (gain - 1) * (1 * (table.agent == "0") - (table.other == "0"))
    return percentages(
        {
            "significant": table.groupby("profile").significant.any().mean(),
            "covered": truth.between(table.ci_low, table.ci_high).mean(),
        }
    )


def correlations(studies, effect, agents=5):
    """Agents that explore more also score more, and vary more in both. Within an agent, `effect`
    is the correlation of the logarithms."""
    rng = np.random.default_rng(2)
    shape = (studies, TASKS, agents, ROUNDS)
    talent, breadth, luck = (rng.normal(size=s) for s in [(studies, 1, agents, 1), shape, shape])
    luck = effect * breadth + np.sqrt(1 - effect**2) * luck
    scores = SCALE * np.exp(0.5 * talent + LUCK_SD * luck)
    table = answer("FROM diversity_correlation", scores, np.exp(0.4 * talent + 0.3 * breadth))
    return percentages(
        {
            "significant": (table.adjusted_p < 0.05).mean(),
            "any after Holm": (table.adjusted_p_holm < 0.05).groupby(table.profile).any().mean(),
            "holds zero": 1 - ((table.adjusted_low > 0) | (table.adjusted_high < 0)).mean(),
            "unadjusted": (table.pearson_p < 0.05).mean(),
        }
    )


def leaderboards(studies, sd):
    """`sd` is that of the logarithm, both between tasks and between rounds."""
    rng = np.random.default_rng(3)
    levels = SCALE * lognormal(rng, sd, studies, TASKS, 1, 1)
    scores = levels * lognormal(rng, sd, studies, TASKS, 1, ROUNDS)
    table = answer("FROM leaderboard ORDER BY profile::INT", scores)
    on_these = levels.mean(axis=1).ravel()
    return percentages(
        {
            "these tasks": ((table.ci_low <= on_these) & (on_these <= table.ci_high)).mean(),
            "further tasks": (
                (table.tasks_ci_low <= SCALE) & (table.tasks_ci_high >= SCALE)
            ).mean(),
        }
    )
