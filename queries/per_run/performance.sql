-- How good each run's result is, and how far above its baseline.
--
-- performance: the best test score among valid steps, the 2025 paper's Performance. It selects on
--   the test set, so it is optimistic.
-- selected_step, selected_val: the first valid step with the best validation score, and that score.
--   The baseline is never selected, even where it beats every step.
-- best_step, best_val: older names for selected_step and selected_val, with the same figures.
-- selected_test: the test score of selected_step; the baseline's where there is none.
-- signed_improvement: the gain of selected_test over baseline_test, divided by |best - worst|.
-- normalized_improvement: the same, with a loss counted as 0.
-- val_test_gap: |the same figure on validation - normalized_improvement|.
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
        coalesce(test_score, baseline_test) AS selected_test,
        -- Adding 0 turns a negative zero into zero.
        0 + goal_sign(goal) * (selected_test - baseline_test)
            / nullif(abs(metric_best - if(worst_is_baseline, baseline_test, metric_worst)), 0)
            AS signed_improvement,
        goal_sign(goal) * (if(selected_step IS NULL, baseline_val, selected_val) - baseline_val)
            / nullif(abs(metric_best - if(worst_is_baseline, baseline_val, metric_worst)), 0)
            AS val_improvement
    FROM runs
    LEFT JOIN selected USING (run_id)
)
SELECT
    run_id, task, profile, agent, model, feedback, status,
    performance, selected_val AS best_val, selected_step AS best_step, selected_test, baseline_test,
    if(signed_improvement < 0, 0, signed_improvement) AS normalized_improvement,
    signed_improvement,
    abs(if(val_improvement < 0, 0, val_improvement) - normalized_improvement) AS val_test_gap,
    selected_step, selected_val, c.confirmed_improvement
FROM gains
LEFT JOIN (SELECT run_id AS confirmed_run, * EXCLUDE (run_id) FROM confirmed) AS c
    ON (confirmed_run, c.step) = (run_id, coalesce(selected_step, 0))
ORDER BY task, agent, model, seed, started_at
