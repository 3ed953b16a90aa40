-- The gain of each confirmed step over its baseline, on fresh seeds.
SELECT
    run_id, step, count(*) AS seeds,
    avg(goal_sign(goal) * (c.test_score - c.baseline_test))
        / nullif(abs(metric_best - if(worst_is_baseline, avg(c.baseline_test), metric_worst)), 0)
        AS confirmed_improvement,
    count(*) FILTER (c.status <> 'ok') AS seeds_failed
FROM confirmations AS c
JOIN runs USING (run_id)
GROUP BY run_id, step, metric_best, metric_worst, worst_is_baseline
