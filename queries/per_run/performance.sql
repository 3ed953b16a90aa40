-- How good each run's result is, and how far above its baseline.
--
-- performance: the best test score among valid steps, the 2025 paper's Performance. It selects on
--   the test set, so it is optimistic.
-- best_val, best_step: the best validation score among valid steps, and the first step with it.
-- selected_test: the test score of best_step; the baseline's where there is none.
-- signed_improvement: the gain of selected_test over baseline_test, divided by |best - worst|.
-- normalized_improvement: the same, with a loss counted as 0.
-- val_test_gap: |the same figure on validation - normalized_improvement|.
WITH best AS (
    SELECT
        run_id,
        arg_max(test_score, goal_sign(goal) * test_score) AS performance,
        arg_max(val_score, (goal_sign(goal) * val_score, -step)) AS best_val,
        arg_max(step, (goal_sign(goal) * val_score, -step)) AS best_step,
        arg_max_null(test_score, (goal_sign(goal) * val_score, -step)) AS best_step_test
    FROM steps
    JOIN runs USING (run_id)
    WHERE valid
    GROUP BY run_id
),
gains AS (
    SELECT
        *,
        coalesce(best_step_test, baseline_test) AS selected_test,
        -- Adding 0 turns a negative zero into zero.
        0 + goal_sign(goal) * (selected_test - baseline_test)
            / nullif(abs(metric_best - if(worst_is_baseline, baseline_test, metric_worst)), 0)
            AS signed_improvement,
        goal_sign(goal) * (if(best_step IS NULL, baseline_val, best_val) - baseline_val)
            / nullif(abs(metric_best - if(worst_is_baseline, baseline_val, metric_worst)), 0)
            AS val_improvement
    FROM runs
    LEFT JOIN best USING (run_id)
)
SELECT
    run_id, task, profile, agent, model, feedback, status,
    performance, best_val, best_step, selected_test, baseline_test,
    if(signed_improvement < 0, 0, signed_improvement) AS normalized_improvement,
    signed_improvement,
    abs(if(val_improvement < 0, 0, val_improvement) - normalized_improvement) AS val_test_gap
FROM gains
ORDER BY task, agent, model, seed, started_at
