-- The gain of each confirmed step over its baseline, on fresh seeds.
--
-- Nobody can try again until lucky. The run's own confirmation, or else the first that was begun,
-- fixes the number of seeds, and the first measurement of each seed counts.
--
-- step: 0 for a run with no valid step, whose gain is 0.
-- seeds: how many have been measured. The figures are NULL until all have been.
-- seeds_failed: those on which the baseline has a test score and the step has none. Each counts as
--   the worst test score that either of them has on any seed, so that failing earns nothing.
-- seeds_left_out: those on which the baseline has no test score, so that nothing can be compared.
-- confirmed_test, confirmed_baseline: the mean test scores of the step and of the baseline.
-- confirmed_gain: their difference, in the metric's units. Above 0 is better.
-- confirmed_improvement: confirmed_gain divided by |best - worst|. A loss stays negative.
--
-- In a terminal: run_id, step, confirmed_improvement, seeds, seeds_failed, note
WITH first_of_each_seed AS (
    FROM (
        SELECT *, row_number() OVER earliest AS position, first(seeds) OVER earliest AS planned
        FROM confirmations
        WINDOW earliest AS (PARTITION BY run_id, step ORDER BY log_id <> run_id, ts, log_id, seed)
    )
    WHERE seeds = planned
    QUALIFY position = min(position) OVER (PARTITION BY run_id, step, seed)
),
-- A merit is a test score turned so that more is better.
merits AS (
    SELECT
        run_id, step, planned,
        goal_sign(goal) * c.baseline_test AS base,
        if(base IS NULL, NULL, goal_sign(goal) * c.test_score) AS own
    FROM first_of_each_seed AS c
    JOIN runs USING (run_id)
    QUALIFY row_number() OVER (PARTITION BY run_id, step ORDER BY position) <= planned
),
totals AS (
    SELECT
        run_id, step, planned,
        count(*) AS seeds,
        count(base) - count(own) AS seeds_failed,
        if(step = 0, 0, seeds - count(base)) AS seeds_left_out,
        seeds = planned AS complete,
        if(complete, avg(base), NULL) AS base_mean,
        -- Summed as differences, so that equal scores give exactly 0.
        coalesce(sum(own - base), 0)
            + seeds_failed * least(min(own), min(base)) - coalesce(sum(base) FILTER (own IS NULL), 0)
            AS total,
        if(complete, total / nullif(count(base), 0), NULL) AS mean_gain,
        count(own) > 1 AND min(own) = max(own) AS step_repeats,
        min(base) = max(base) AS baseline_repeats
    FROM merits
    GROUP BY run_id, step, planned
),
gains AS (
    SELECT
        *,
        goal_sign(goal) * base_mean AS confirmed_baseline,
        goal_sign(goal) * (base_mean + mean_gain) AS confirmed_test,
        if(step = 0, if(baseline_test IS NULL, NULL, 0), mean_gain) AS confirmed_gain,
        if(worst_is_baseline, coalesce(confirmed_baseline, baseline_test), metric_worst) AS worst
    FROM totals
    JOIN runs USING (run_id)
)
SELECT
    run_id, step,
    confirmed_gain / nullif(abs(metric_best - worst), 0) AS confirmed_improvement,
    seeds, seeds_failed, seeds_left_out, confirmed_test, confirmed_baseline, confirmed_gain,
    CASE
        WHEN step = 0 THEN 'no valid step, so no gain'
        WHEN NOT complete THEN 'only ' || seeds || ' of ' || planned || ' seeds so far'
        WHEN seeds_left_out = seeds THEN 'the baseline has no test score on any seed'
        ELSE reasons('; ', [
            if(
                seeds_failed > 0,
                'the step failed on ' || seeds_failed || ' of ' || seeds
                    || ' seeds, which count as the worst score seen',
                NULL
            ),
            if(
                seeds_left_out > 0,
                'the baseline failed on ' || seeds_left_out || ' of ' || seeds
                    || ' seeds, which are left out',
                NULL
            ),
            CASE
                WHEN step_repeats AND baseline_repeats THEN 'no score varies with the seed'
                WHEN step_repeats THEN 'the step scores the same on every seed'
            END
        ])
    END AS note
FROM gains
ORDER BY run_id, step
