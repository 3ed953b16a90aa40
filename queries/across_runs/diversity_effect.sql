-- Whether an entry's more diverse runs did better than its other runs, over all tasks together.
--
-- Runs are compared only within a group that shares the task and the entry, so differences between
-- tasks and between agents play no part. Diversity is observed and not assigned: see
-- `parameter_effect` for a cause.
-- r: the correlation within groups of diversity with the figure named by ranked_by (see `results`),
--   given the number of valid steps. Diversity is scaled by task and the figure by group, so that no
--   erratic group decides it. That pulls r a little towards 0 where rounds are few.
-- r_low, r_high: a 95% interval (Fisher's z). p: two-sided, from shuffling within groups.
-- runs, tasks, entries: those of the groups in which the figure varies. left_out: all other runs.
--
-- In a terminal: r, r_low, r_high, p, runs, tasks, entries, left_out
-- In a paper: runs, tasks, entries, r:3, r_low:3, r_high:3, p
WITH all_runs AS MATERIALIZED (
    SELECT
        board, r.profile, r.feedback, ranked_by, r.task, entry_id, embedder,
        diversity AS x, ranking_figure AS y, steps_valid AS z
    FROM results AS r
    JOIN diversity USING (run_id)
    JOIN step_rates USING (run_id)
),
centred AS (
    SELECT
        board, task, entry_id,
        round(x - avg(x) OVER alike, 12) AS x,
        (y - avg(y) OVER alike) / stddev_samp(y) OVER alike AS y,
        z - avg(z) OVER alike AS z
    FROM all_runs AS a
    WHERE a.x + a.y IS NOT NULL
    WINDOW alike AS (PARTITION BY entry_id, task)
    QUALIFY stddev_samp(a.y) OVER alike > 1e-12
),
scaled AS (
    SELECT * REPLACE (
        coalesce(x / nullif(stddev_pop(x) OVER same_task, 0), 0) AS x,
        coalesce(z / nullif(stddev_pop(z) OVER same_task, 0), 0) AS z
    )
    FROM centred
    WINDOW same_task AS (PARTITION BY board, task)
),
residuals AS (
    SELECT
        *,
        x - z * coalesce(regr_slope(x, z) FILTER (steps_vary) OVER whole, 0) AS x_left,
        y - z * coalesce(regr_slope(y, z) FILTER (steps_vary) OVER whole, 0) AS y_left
    FROM (SELECT *, bool_or(z <> 0) OVER (PARTITION BY board) AS steps_vary FROM scaled)
    WINDOW whole AS (PARTITION BY board)
),
fits AS MATERIALIZED (
    SELECT
        board, count(*) AS runs, count(DISTINCT task) AS tasks, count(DISTINCT entry_id) AS entries,
        runs - count(DISTINCT (entry_id, task)) - bool_or(steps_vary)::INT - 1 AS df,
        -- What is left after a perfect fit is rounding error, and no variation.
        if(
            df >= 1 AND least(max(abs(x_left)), max(abs(y_left))) > 1e-9,
            correlation(x_left, y_left), NULL
        ) AS r,
        if(r IS NULL, NULL, shuffled(round(x_left, 12), round(y, 12), (entry_id, task))) AS test
    FROM residuals
    GROUP BY board
)
SELECT
    r, correlation_bound(r, df, -1) AS r_low, correlation_bound(r, df, 1) AS r_high, test[1] AS p,
    coalesce(runs, 0) AS runs, coalesce(tasks, 0) AS tasks, coalesce(entries, 0) AS entries,
    everyone - coalesce(runs, 0) AS left_out, ranked_by,
    CASE
        WHEN runs IS NULL THEN 'no entry has rounds of a task that have code and differ in result'
        WHEN r IS NULL THEN 'too few runs or too little variation within entries'
        WHEN test[2] >= 0.05 THEN 'too few runs differ to reach p < 0.05'
    END AS note,
    profile, feedback, embedder
FROM (
    SELECT board, profile, feedback, ranked_by, any_value(embedder) AS embedder, count(*) AS everyone
    FROM all_runs
    GROUP BY ALL
)
LEFT JOIN fits USING (board)
ORDER BY board
