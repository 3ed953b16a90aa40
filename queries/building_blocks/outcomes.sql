-- Each run's selected step and its gains. `performance` explains the columns.
WITH chosen AS (
    SELECT
        run_id,
        arg_max(test_score, goal_sign(goal) * test_score) AS performance,
        selected_step(step, valid, val_score, goal) AS step
    FROM steps
    JOIN runs USING (run_id)
    WHERE valid
    GROUP BY run_id
),
selected AS (
    SELECT run_id, performance, step AS selected_step, val_score AS selected_val, test_score
    FROM chosen
    JOIN steps USING (run_id, step)
),
gains AS (
    SELECT
        *,
        -- Some tasks test only the step that is selected in the end.
        if(cut AND selected_step IS NOT NULL, test_score, coalesce(test_score, baseline_test))
            AS selected_test,
        -- Adding 0 turns a negative zero into zero.
        0 + goal_sign(goal) * (selected_test - baseline_test)
            / metric_span(metric_best, metric_worst, worst_is_baseline, baseline_test)
            AS signed_improvement,
        goal_sign(goal) * (if(selected_step IS NULL, baseline_val, selected_val) - baseline_val)
            / metric_span(metric_best, metric_worst, worst_is_baseline, baseline_val)
            AS val_improvement
    FROM runs
    LEFT JOIN selected USING (run_id)
)
SELECT
    g.run_id, performance, selected_step, selected_val, selected_test, signed_improvement,
    if(signed_improvement < 0, 0, signed_improvement) AS normalized_improvement,
    abs(if(val_improvement < 0, 0, val_improvement) - normalized_improvement) AS val_test_gap,
    c.confirmed_improvement, c.seeds_failed
FROM gains AS g
LEFT JOIN confirmed AS c ON (c.run_id, c.step) = (g.run_id, coalesce(selected_step, 0))
