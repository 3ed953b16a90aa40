-- How early each run found its gains.
--
-- The curve is `best_so_far`: the best validation gain so far, divided by |best - worst|.
-- auc: the mean of the curve over the executed steps.
-- first_improvement_step: the first step at which the curve is above 0.
-- late_gain: the share of the final gain that came after step floor(K / 2), for K steps. NULL
--   without a gain.
WITH curves AS (
    SELECT
        run_id,
        avg(improvement) AS auc,
        min(step) FILTER (improvement > 0) AS first_improvement_step,
        list(improvement ORDER BY step) AS curve
    FROM best_so_far
    WHERE step > 0
    GROUP BY run_id
)
SELECT
    run_id, task, profile, agent, model, auc, first_improvement_step,
    (curve[-1] - coalesce(curve[len(curve) // 2], 0)) / nullif(curve[-1], 0) AS late_gain
FROM runs
LEFT JOIN curves USING (run_id)
ORDER BY task, agent, model, seed, started_at
