-- The 2025 paper's table: each agent's best round on each task.
--
-- performance: the best Performance among the counted runs (see `entries`), which is run_id's. It
--   selects on the test set, over steps and again over rounds, so it is optimistic and grows with
--   both; `leaderboard` does neither.
-- baseline: that run's baseline on the test set. rank: among the entries on this task. Imported
--   scores that are already normalised are ranked apart from raw ones.
-- rounds: counted runs. scored: those with a Performance. left_out: the entry's other runs.
--
-- In a terminal: task, agent, model, performance, baseline, rank, rounds, left_out
-- In a paper: task, goal, agent, model, performance:4, baseline:4, rank, rounds
WITH all_runs AS (
    SELECT
        e.*, r.metric, r.goal, r.baseline_test,
        if(counted, p.performance, NULL) AS figure,
        row_number() OVER (
            PARTITION BY board, e.task, e.task_version, entry, e.model
            ORDER BY counted DESC, goal_sign(goal) * figure DESC NULLS LAST, replicate
        ) = 1 AS best,
        count(DISTINCT draws) FILTER (counted) OVER (PARTITION BY board, e.task, e.task_version) > 1
            AS mixed_draws
    FROM entries AS e
    JOIN runs AS r USING (run_id)
    JOIN outcomes AS p USING (run_id)
),
cells AS (
    SELECT
        board, profile, feedback, task, task_version, entry, model, mixed_draws,
        any_value(metric) AS metric,
        bool_or(metric = 'normalized_improvement') AS normalised,
        any_value(goal) AS goal,
        any_value(figure) FILTER (best) AS performance,
        any_value(baseline_test) FILTER (best) AS baseline,
        any_value(run_id) FILTER (best AND figure IS NOT NULL) AS run_id,
        count(*) FILTER (counted) AS rounds,
        count(figure) AS scored,
        count(*) FILTER (NOT counted) AS left_out
    FROM all_runs
    GROUP BY ALL
)
SELECT
    task, entry AS agent, model, performance, baseline,
    CASE WHEN performance IS NOT NULL THEN rank() OVER (
        PARTITION BY board, task, task_version, normalised
        ORDER BY goal_sign(goal) * performance DESC NULLS LAST
    ) END AS rank,
    rounds, scored, left_out, run_id, metric, goal,
    CASE
        WHEN rounds = 0 THEN 'no finished run'
        WHEN scored = 0 THEN 'no valid step with a test score'
        WHEN mixed_draws THEN 'the runs on this task mix draws: choose one with --draw'
    END AS note,
    profile, feedback, task_version
FROM cells
ORDER BY board, task, task_version, normalised, rank, entry, model
