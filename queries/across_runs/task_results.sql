-- Each entry's result on each task, against the baseline and the noise floor.
--
-- test_mean, test_sd: of selected_test over the used runs (see `results`). baseline: the mean of
--   those runs' baselines on the test set. gain: the mean gain over it; positive is better.
-- noise_floor, runs_above: see `noise_floor`. draws: see `entries`; each has a row of its own.
--
-- In a terminal: task, agent, model, test_mean, test_sd, baseline, gain, noise_floor, runs, runs_above
-- In a paper: task, agent, model, test_mean:4, test_sd:4, baseline:4, noise_floor:4, runs, runs_above
SELECT
    r.task, entry AS agent, r.model,
    avg(selected_test) AS test_mean, stddev_samp(selected_test) AS test_sd,
    avg(baseline_test) AS baseline,
    avg(goal_sign(goal) * (selected_test - baseline_test)) AS gain,
    noise_floor,
    count(selected_test) AS runs,
    if(noise_floor IS NULL, NULL, count(*) FILTER (list_contains(above, r.run_id))) AS runs_above,
    metric, goal,
    reasons('; ', [
        if(test_mean IS NULL, 'no test score', NULL),
        if(count(selected_test) = 1, 'one run gives no SD', NULL),
        if(gain IS NULL, 'no test score of the baseline', NULL),
        if(noise_floor IS NULL, 'no noise floor: see `fmlbench task baseline --seeds`', NULL)
    ]) AS note,
    r.profile, r.feedback, r.draws
FROM results AS r
JOIN outcomes USING (run_id)
JOIN (SELECT run_id, metric, goal, baseline_test FROM runs) USING (run_id)
LEFT JOIN noise_floor AS n
    ON (n.task, n.task_version, n.profile, n.feedback, n.draws)
        IS NOT DISTINCT FROM (r.task, r.task_version, r.profile, r.feedback, r.draws)
WHERE used
GROUP BY board, r.task, entry, r.model, noise_floor, metric, goal, r.profile, r.feedback, r.draws
ORDER BY board, r.task, r.draws, gain DESC, entry, r.model
