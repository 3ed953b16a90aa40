-- How much of each task is left: its baseline, its best known edit and the best run.
--
-- All scores are on the test set. baseline: the mean over the used runs (see `results`).
-- best_known: the top of the task's ladder, as the newest run that logged one has it.
-- room_left: the share of the way from the baseline to the metric's best that best_known leaves.
-- best_run: the best selected_test of a used run, luck included. run_id names that run.
-- reached: its gain over the baseline, as a share of best_known's.
--
-- In a terminal: task, baseline, best_known, room_left, best_run, reached, run_id
WITH tasks AS (
    SELECT
        board, r.task, r.profile, r.feedback, metric, goal, metric_best,
        avg(baseline_test) AS baseline,
        bool_or(own_draw <> 0) AS other_draws,
        arg_max(
            try_cast(task_spec ->> ('/profile/' || r.profile || '/best_known') AS DOUBLE), started_at
        ) AS best_known,
        arg_max(selected_test, (goal_sign(goal) * selected_test, run_id))
            FILTER (selected_test IS NOT NULL) AS best_run,
        arg_max(run_id, (goal_sign(goal) * selected_test, run_id))
            FILTER (selected_test IS NOT NULL) AS run_id
    FROM results AS r
    JOIN outcomes USING (run_id)
    JOIN (
        SELECT run_id, metric, goal, metric_best, baseline_test, started_at, draw AS own_draw
        FROM runs
    ) USING (run_id)
    JOIN (SELECT run_id, task_spec FROM typed_log WHERE type = 'run_started') USING (run_id)
    WHERE used
    GROUP BY ALL
)
SELECT
    task, baseline, best_known,
    (metric_best - best_known) / nullif(metric_best - baseline, 0) AS room_left,
    best_run,
    (best_run - baseline) / nullif(best_known - baseline, 0) AS reached,
    run_id, metric, goal, metric_best,
    reasons('; ', [
        if(best_known IS NULL, 'the task gives no best_known', NULL),
        if(other_draws AND best_known IS NOT NULL, 'best_known is from other draws', NULL),
        if(metric_best IS NULL, 'the metric has no range', NULL),
        if(baseline IS NULL, 'no test score of the baseline', NULL),
        if(best_run IS NULL, 'no run has a test score', NULL)
    ]) AS note,
    profile, feedback
FROM tasks
ORDER BY board, task
