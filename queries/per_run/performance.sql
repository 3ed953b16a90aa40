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
-- confirmed_improvement: the signed figure on fresh seeds (see `confirmed`). NULL unless the step
--   that was confirmed is the selected one.
-- entry, counted: see `entries`. Group by entry, model and task_version, and keep the counted runs.
--
-- In a terminal: run_id, task, entry, model, seed, selected_step, baseline_test, selected_test,
--   normalized_improvement, confirmed_improvement
SELECT
    run_id, r.task, r.profile, r.agent, r.model, r.feedback, r.status,
    performance, selected_val AS best_val, selected_step AS best_step, selected_test, baseline_test,
    normalized_improvement, signed_improvement, val_test_gap, selected_step, selected_val,
    confirmed_improvement, entry, r.seed, r.task_version, counted
FROM runs AS r
JOIN outcomes USING (run_id)
JOIN entries USING (run_id)
ORDER BY r.task, r.agent, r.model, r.seed, started_at
