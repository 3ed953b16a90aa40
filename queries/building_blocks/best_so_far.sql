-- Each run's best validation result so far, step by step.
--
-- best_val: the best validation score up to this step, the baseline's (step 0) included.
-- improvement: its gain over the baseline, divided by |best - worst|. It starts at 0 and never
--   falls. NULL for a run that recorded no validation score or no range.
WITH best AS (
    SELECT
        run_id, step, goal, baseline_val,
        metric_span(metric_best, metric_worst, worst_is_baseline, baseline_val) AS span,
        0 + goal_sign(goal) * max(goal_sign(goal) * val_score) FILTER (valid) OVER so_far AS best_val,
        bool_or(valid AND val_score IS NULL) OVER (PARTITION BY run_id) AS unrecorded
    FROM steps_and_baselines
    JOIN runs USING (run_id)
    WINDOW so_far AS (PARTITION BY run_id ORDER BY step)
)
SELECT
    run_id, step, best_val,
    if(unrecorded, NULL, abs(best_val - baseline_val) / span) AS improvement
FROM best
ORDER BY run_id, step
