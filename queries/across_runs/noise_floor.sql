-- How much each task's unchanged baseline varies by seed, and which runs gained more than that.
--
-- seeds: those on which the baseline was measured, by a run, by its confirmation or by
--   `task baseline --seeds`. The first measurement of each seed counts.
-- draws: see `entries`; each has a row of its own. A secret gives every seed another draw, so its
--   floor includes the spread between draws. Only there do a confirmation's fresh draws count.
-- baseline_mean, baseline_sd: of its test score. val_mean, val_sd: of its validation score.
-- noise_floor: the gain in test score that one seed shows over another 5% of the time:
--   t(0.95, seeds - 1) * sqrt(2) * baseline_sd. It needs 3 seeds, and it leaves out the sampling
--   error of the test set.
-- tries: the most valid steps that one of the runs had to choose from.
-- search_floor: the gain that the best of so many draws shows at most 5% of the time. It is
--   noise_floor with 0.95 ^ (1 / tries) in the place of 0.95.
-- runs: counted runs (see `entries`) with a gain, which is selected_test against baseline_test.
-- runs_above, above: how many of those gains exceed the floor for their own run's tries, and the
--   ids of those runs. `confirmed` is the sharper test: it finds gains far below these floors.
--
-- In a terminal: task, seeds, baseline_mean, baseline_sd, noise_floor, tries, search_floor, runs,
--   runs_above, note
-- In a paper: task, seeds, baseline_mean:4, baseline_sd:4, noise_floor:4, tries, search_floor:4,
--   runs, runs_above
WITH measured AS (
    SELECT task, task_version, profile, draw, secret_id, seed, val_score, test_score, ts
    FROM seed_scores
    WHERE status = 'ok' AND (run_id IS NULL OR (step = 0 AND draw IS NULL))
    UNION ALL
    SELECT task, task_version, profile, draw, secret_id, seed, baseline_val, baseline_test, started_at
    FROM runs
    WHERE seed IS NOT NULL AND origin = 'native' AND baseline_val IS NOT NULL
    UNION ALL
    SELECT task, task_version, profile, c.draw, secret_id, c.seed, c.baseline_val, c.baseline_test, c.ts
    FROM confirmations AS c
    JOIN runs USING (run_id)
    WHERE c.baseline_val IS NOT NULL AND (c.draw IS NULL OR secret_id IS NOT NULL)
),
floors AS (
    SELECT
        setting,
        count(test_score) AS seeds,
        avg(test_score) AS baseline_mean, stddev_samp(test_score) AS baseline_sd,
        avg(val_score) AS val_mean, stddev_samp(val_score) AS val_sd,
        CASE WHEN seeds > 2 THEN student_t_quantile(0.95, seeds - 1) * sqrt(2) * baseline_sd END
            AS noise_floor
    FROM (
        SELECT *, (task, task_version, profile, draws_name(draw, secret_id)) AS setting
        FROM measured
        QUALIFY row_number() OVER (PARTITION BY setting, seed ORDER BY test_score IS NULL, ts) = 1
    )
    GROUP BY setting
),
gains AS (
    SELECT
        (e.task, e.task_version, e.profile, draws) AS setting, e.feedback, run_id,
        if(counted, goal_sign(goal) * (selected_test - baseline_test), NULL) AS gain,
        if(gain IS NULL, NULL, goal_sign(goal) * (metric_best - baseline_test)) AS perfect_gain,
        if(gain IS NULL, NULL, coalesce(valid_steps, 1)) AS own_tries
    FROM entries AS e
    JOIN runs USING (run_id)
    JOIN outcomes USING (run_id)
    LEFT JOIN (SELECT run_id, count(*) AS valid_steps FROM steps WHERE valid GROUP BY run_id)
        USING (run_id)
    WHERE origin NOT LIKE 'mle-bench:%'
),
judged AS (
    SELECT
        *,
        CASE WHEN noise_floor + own_tries IS NOT NULL THEN
            student_t_quantile(0.95 ^ (1 / own_tries), seeds - 1) * sqrt(2) * baseline_sd
        END AS own_floor
    FROM floors
    FULL JOIN gains USING (setting)
)
SELECT
    setting[1] AS task, coalesce(seeds, 0) AS seeds,
    baseline_mean, baseline_sd, val_mean, val_sd, noise_floor,
    count(gain) AS runs,
    if(noise_floor IS NULL, NULL, count(*) FILTER (gain > own_floor)) AS runs_above,
    list(run_id ORDER BY gain DESC, run_id) FILTER (gain > own_floor) AS above,
    CASE
        WHEN noise_floor IS NULL THEN 'fewer than 3 seeds: see `fmlbench task baseline --seeds`'
        WHEN noise_floor = 0 THEN 'the baseline does not vary by seed'
        WHEN bool_and(perfect_gain <= own_floor) THEN
            'not even a perfect score could pass the floor: see `fmlbench confirm --all`'
        WHEN seeds < 10 THEN 'fewer than 10 seeds, so the floor is rough'
    END AS note,
    setting[3] AS profile, feedback, setting[2] AS task_version,
    max(own_tries) AS tries, max(own_floor) AS search_floor, setting[4] AS draws
FROM judged
GROUP BY setting, feedback, seeds, baseline_mean, baseline_sd, val_mean, val_sd, noise_floor
ORDER BY profile, feedback, task, task_version, draws
