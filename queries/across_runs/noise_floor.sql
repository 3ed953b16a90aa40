-- How much each task's unchanged baseline varies by seed, and which runs gained more than that.
--
-- seeds: those on which the baseline was measured, by a run, `task baseline --seeds` or `confirm`.
--   The first measurement of each seed counts.
-- baseline_mean, baseline_sd: of its test score. val_mean, val_sd: of its validation score.
-- noise_floor: the gain in test score that one seed shows over another 5% of the time:
--   t(0.95, seeds - 1) * sqrt(2) * baseline_sd. It leaves out the sampling error of the test set.
-- runs: counted runs (see `entries`) with a gain, which is selected_test against baseline_test.
-- runs_above, above: how many of those gains exceed the floor, and the ids of their runs.
--
-- In a paper: task, seeds, baseline_mean:4, baseline_sd:4, noise_floor:4, runs, runs_above
WITH measured AS (
    SELECT task, task_version, profile, seed, val_score, test_score, ts
    FROM seed_scores
    WHERE status = 'ok' AND (run_id IS NULL OR step = 0)
    UNION ALL
    SELECT task, task_version, profile, seed, baseline_val, baseline_test, started_at
    FROM runs
    WHERE seed IS NOT NULL AND origin = 'native' AND baseline_val IS NOT NULL
),
floors AS (
    SELECT
        (task, task_version, profile) AS setting,
        count(test_score) AS seeds,
        avg(test_score) AS baseline_mean, stddev_samp(test_score) AS baseline_sd,
        avg(val_score) AS val_mean, stddev_samp(val_score) AS val_sd,
        CASE WHEN seeds > 1 THEN student_t_quantile(0.95, seeds - 1) * sqrt(2) * baseline_sd END
            AS noise_floor
    FROM (
        FROM measured
        QUALIFY row_number() OVER (
            PARTITION BY task, task_version, profile, seed ORDER BY test_score IS NULL, ts
        ) = 1
    )
    GROUP BY setting
),
gains AS (
    SELECT
        (e.task, e.task_version, e.profile) AS setting, e.task, e.task_version, e.profile,
        e.feedback, run_id,
        if(counted, goal_sign(goal) * (selected_test - p.baseline_test), NULL) AS gain
    FROM entries AS e
    JOIN runs USING (run_id)
    JOIN performance AS p USING (run_id)
    WHERE origin NOT LIKE 'mle-bench:%'
)
SELECT
    setting[1] AS task, coalesce(seeds, 0) AS seeds,
    baseline_mean, baseline_sd, val_mean, val_sd, noise_floor,
    count(gain) AS runs,
    if(noise_floor IS NULL, NULL, count(*) FILTER (gain > noise_floor)) AS runs_above,
    list(run_id ORDER BY gain DESC, run_id) FILTER (gain > noise_floor) AS above,
    CASE
        WHEN noise_floor IS NULL THEN 'fewer than 2 seeds: see `fmlbench task baseline --seeds`'
        WHEN noise_floor = 0 THEN 'the baseline does not vary by seed'
    END AS note,
    setting[3] AS profile, feedback, setting[2] AS task_version
FROM floors
FULL JOIN gains USING (setting)
GROUP BY setting, feedback, seeds, baseline_mean, baseline_sd, val_mean, val_sd, noise_floor
ORDER BY profile, feedback, task, task_version
