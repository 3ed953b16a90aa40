-- Whether more diverse runs did better, task by task.
--
-- n: counted runs (see `entries`) that have both figures. left_out: the task's other runs.
-- pearson_r, spearman_rho: diversity against performance, signed so that positive means "more
--   diverse, better". p is two-sided; *_holm is adjusted across the tasks of one profile and
--   feedback mode; pearson_low and pearson_high bound a 95% interval (Fisher's z). spearman_p is
--   exact for up to 8 runs.
-- adjusted_r: the figures above are confounded, since a maximum grows with the number of valid
--   steps and one agent's runs resemble each other. This is the partial correlation of diversity
--   with selected_test, given the number of valid steps and the entry and model.
-- adjusted_p: from shuffling runs within entries. With one entry it is the usual t-test.
-- adjusted_low, adjusted_high: where one entry varies most in both figures, its few runs decide r.
--   So the interval widens by as much as r's variance under that shuffling exceeds the usual one.
-- note: why a figure is NULL. `diversity_effect` tests all tasks together, and finds far more.
--
-- In a terminal: task, n, pearson_r, pearson_p_holm, adjusted_r, adjusted_low, adjusted_high,
--   adjusted_p_holm
-- In a paper: task, n, pearson_r:3, pearson_low:3, pearson_high:3, pearson_p, pearson_p_holm,
--   spearman_rho:3, spearman_p, adjusted_r:3, adjusted_p_holm
WITH all_runs AS (
    SELECT
        e.task, e.task_version, e.profile, e.feedback, e.entry, e.model, d.embedder,
        dense_rank() OVER (ORDER BY e.task, e.profile, e.feedback, e.task_version) AS setting,
        d.diversity AS x,
        goal_sign(r.goal) * p.performance AS y,
        goal_sign(r.goal) * p.selected_test AS selected,
        s.steps_valid,
        e.counted AND x IS NOT NULL AND y IS NOT NULL AS used
    FROM entries AS e
    JOIN runs AS r USING (run_id)
    JOIN diversity AS d USING (run_id)
    JOIN outcomes AS p USING (run_id)
    JOIN step_rates AS s USING (run_id)
),
settings AS (
    SELECT
        setting, task, task_version, profile, feedback, any_value(embedder) AS embedder,
        count(*) FILTER (used) AS n, count(*) FILTER (NOT used) AS left_out
    FROM all_runs
    GROUP BY ALL
),
ranked AS (
    SELECT
        setting, x, y,
        rank() OVER (PARTITION BY setting ORDER BY x)
            + (count(*) OVER (PARTITION BY setting, x) - 1) / 2 AS x_rank,
        rank() OVER (PARTITION BY setting ORDER BY y)
            + (count(*) OVER (PARTITION BY setting, y) - 1) / 2 AS y_rank
    FROM all_runs
    WHERE used
),
plain AS (
    SELECT
        setting,
        correlation(x, y) AS pearson_r,
        correlation(x_rank, y_rank) AS spearman_rho,
        correlation_p(pearson_r, count(*) - 2) AS pearson_p,
        rank_correlation_p(x_rank, y_rank) AS spearman_p
    FROM ranked
    GROUP BY setting
    HAVING count(*) >= 3
),
-- Centring within an entry removes its effect; a regression on valid steps removes the rest.
centred AS (
    SELECT
        setting, entry, model, x AS raw_x, selected AS raw_y,
        x - avg(x) OVER alike AS x,
        selected - avg(selected) OVER alike AS y,
        steps_valid - avg(steps_valid) OVER alike AS z
    FROM all_runs
    WHERE used AND selected IS NOT NULL
    WINDOW alike AS (PARTITION BY setting, entry, model)
),
residuals AS MATERIALIZED (
    SELECT
        y AS centred_y,
        * REPLACE (
            x - z * coalesce(sum(x * z) OVER whole / nullif(sum(z * z) OVER whole, 0), 0) AS x,
            y - z * coalesce(sum(y * z) OVER whole / nullif(sum(z * z) OVER whole, 0), 0) AS y
        )
    FROM centred
    WINDOW whole AS (PARTITION BY setting)
),
squares AS (
    SELECT
        setting, count(*) - 1 AS m, bool_or(z <> 0) AS steps_vary,
        sum(x * x) AS xx, sum(y * y) AS yy, sum(x * y) AS xy,
        max(abs(raw_x)) AS x_size, max(abs(raw_y)) AS y_size
    FROM residuals
    GROUP BY setting, entry, model
    HAVING m > 0
),
adjusted AS (
    SELECT
        setting,
        sum(m) - bool_or(steps_vary)::INT AS usual,
        sum(xx * yy / m) * sum(m) / (sum(xx) * sum(yy)) AS d,
        round(usual / greatest(d, 1) - 1, 9) AS df,
        clamped(sum(xy) / sqrt(sum(xx) * sum(yy)), -1, 1) AS adjusted_r,
        count(*) AS entries
    FROM squares
    GROUP BY setting
    -- What is left after a perfect fit is rounding error, and no variation.
    HAVING usual >= 2
        AND sqrt(sum(xx)) > 1e-12 * max(x_size) AND sqrt(sum(yy)) > 1e-12 * max(y_size)
),
-- The scores are shuffled as they are. Their residuals would vary too little, and give too low a p.
shuffles AS (
    SELECT setting, shuffled(x, centred_y, (entry, model))[1] AS p FROM residuals GROUP BY setting
),
tested AS MATERIALIZED (
    SELECT *, if(entries = 1, correlation_p(adjusted_r, df), coalesce(p, 1)) AS adjusted_p
    FROM adjusted
    JOIN shuffles USING (setting)
)
SELECT
    task, profile, feedback, n, left_out,
    pearson_r,
    correlation_bound(pearson_r, n - 2, -1) AS pearson_low,
    correlation_bound(pearson_r, n - 2, 1) AS pearson_high,
    pearson_p,
    holm(pearson_p, list(pearson_p) OVER family) AS pearson_p_holm,
    spearman_rho,
    spearman_p,
    holm(spearman_p, list(spearman_p) OVER family) AS spearman_p_holm,
    adjusted_r,
    correlation_bound(adjusted_r, df, -1) AS adjusted_low,
    correlation_bound(adjusted_r, df, 1) AS adjusted_high,
    adjusted_p,
    holm(adjusted_p, list(adjusted_p) OVER family) AS adjusted_p_holm,
    CASE
        WHEN n < 3 THEN 'fewer than 3 runs'
        WHEN pearson_r IS NULL THEN 'diversity or performance is constant'
        WHEN adjusted_r IS NULL THEN 'too few runs or too little variation to adjust'
        WHEN adjusted_low IS NULL THEN 'too few runs for an interval'
    END AS note,
    task_version, embedder
FROM settings
LEFT JOIN plain USING (setting)
LEFT JOIN tested USING (setting)
WINDOW family AS (PARTITION BY profile, feedback)
ORDER BY setting
