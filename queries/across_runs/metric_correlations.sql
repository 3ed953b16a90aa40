-- Which process metrics go with a higher normalised improvement.
--
-- n: the runs with both figures (see `results`), on `tasks` tasks.
-- pooled_rho: Spearman's correlation over all of them, as in the 2026 paper. Tasks and agents differ
--   in both figures, and that alone can produce it.
-- within_rho: the same with each run ranked only among those of its task and entry. within_p comes
--   from shuffling within these groups, and is the test to read.
-- slope: the change in improvement for one SD of the metric, by least squares with an effect for
--   each group, and HC3 errors.
-- *_low, *_high bound 95% intervals. *_p is two-sided, and *_holm adjusts it across the metrics.
-- The metric best_step is the number of the selected step, under its older name.
-- None of this shows a cause: auc, late_gain and val_test_gap are made of scores themselves.
--
-- In a terminal: metric, n, pooled_rho, within_rho, within_low, within_high, within_p_holm
-- In a paper: metric, n, pooled_rho:3, pooled_p_holm, within_rho:3, within_p_holm, slope:3,
--   slope_low:3, slope_high:3, slope_p_holm
WITH wide AS (
    SELECT
        r.board, r.profile, r.feedback, r.task, r.entry_id, r.improvement AS y, d.embedder,
        COLUMNS([
            'diversity', 'reach', 'uniqueness', 'effective_dim', 'substantive_diversity',
            'contribution_rate', 'success_rate', 'completion_rate', 'auc', 'first_improvement_step',
            'late_gain', 'best_step', 'val_test_gap', 'total_tokens', 'cost_usd', 'seconds'
        ])::DOUBLE
    FROM results AS r
    JOIN diversity AS d USING (run_id)
    JOIN exploration USING (run_id)
    JOIN substantive_diversity USING (run_id)
    JOIN contribution USING (run_id)
    JOIN step_rates USING (run_id)
    JOIN search_dynamics USING (run_id)
    JOIN (SELECT run_id, best_step, val_test_gap FROM performance) USING (run_id)
    JOIN (
        SELECT * REPLACE (whole_tokens AS total_tokens, whole_cost_usd AS cost_usd) FROM cost
    ) USING (run_id)
),
long AS MATERIALIZED (
    FROM wide UNPIVOT INCLUDE NULLS (
        x FOR metric IN (COLUMNS(* EXCLUDE (board, profile, feedback, task, entry_id, y, embedder)))
    )
),
ranked AS (
    SELECT
        board, metric, task, (entry_id, task)::VARCHAR AS alike, x, y,
        rank() OVER (pooled ORDER BY x) - rank() OVER (pooled ORDER BY x DESC) AS x_pooled,
        rank() OVER (pooled ORDER BY y) - rank() OVER (pooled ORDER BY y DESC) AS y_pooled,
        (rank() OVER (within ORDER BY x) - rank() OVER (within ORDER BY x DESC))
            / count(*) OVER within AS x_within,
        (rank() OVER (within ORDER BY y) - rank() OVER (within ORDER BY y DESC))
            / count(*) OVER within AS y_within
    FROM long
    WHERE x IS NOT NULL AND y IS NOT NULL
    WINDOW pooled AS (PARTITION BY board, metric), within AS (PARTITION BY metric, entry_id, task)
),
fits AS MATERIALIZED (
    SELECT
        board, metric,
        count(*) AS n,
        count(DISTINCT task) AS tasks,
        n - count(DISTINCT alike) - 1 AS df,
        if(n >= 3, correlation(x_pooled, y_pooled), NULL) AS pooled_rho,
        if(df >= 1, correlation(x_within, y_within), NULL) AS within_rho,
        if(n >= 3, rank_correlation_p(x_pooled, y_pooled), NULL) AS pooled_p,
        if(within_rho IS NULL, NULL, coalesce(shuffled(x_within, y_within, alike)[1], 1)) AS within_p,
        slope_within_groups(
            list(x ORDER BY alike, x, y), list(y ORDER BY alike, x, y), list(alike ORDER BY alike, x, y)
        ) AS fit,
        stddev_samp(x) AS sd
    FROM ranked
    GROUP BY board, metric
)
SELECT
    metric, coalesce(n, 0) AS n, coalesce(tasks, 0) AS tasks,
    pooled_rho,
    correlation_bound(pooled_rho, n - 2, -1) AS pooled_low,
    correlation_bound(pooled_rho, n - 2, 1) AS pooled_high,
    pooled_p, holm(pooled_p, list(pooled_p) OVER family) AS pooled_p_holm,
    within_rho,
    correlation_bound(within_rho, df, -1) AS within_low,
    correlation_bound(within_rho, df, 1) AS within_high,
    within_p, holm(within_p, list(within_p) OVER family) AS within_p_holm,
    fit[1] * sd AS slope, fit[2] * sd AS slope_low, fit[3] * sd AS slope_high,
    fit[4] AS slope_p, holm(fit[4], list(fit[4]) OVER family) AS slope_p_holm,
    CASE
        WHEN coalesce(n, 0) < 3 THEN 'fewer than 3 runs'
        WHEN pooled_rho IS NULL THEN 'the metric or the improvement is constant'
        WHEN within_rho IS NULL OR fit IS NULL
            THEN 'too few runs or too little variation within tasks and entries'
    END AS note,
    profile, feedback, embedder
FROM (
    SELECT board, profile, feedback, metric, any_value(embedder) AS embedder FROM long GROUP BY ALL
)
LEFT JOIN fits USING (board, metric)
WINDOW family AS (PARTITION BY board)
ORDER BY board, metric
