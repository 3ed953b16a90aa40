-- How much of each run's work was method, rather than engineering or tuning.
--
-- The 2025 paper names this rate but gives no formula, so the definition is fmlbench's own.
-- contribution_rate: the mean, over valid steps that changed something, of the share of the change
--   that is method. The share is method_share of `step_changes`, or with --judge MODEL that model's
--   first label of the step.
-- steps_rated, steps_unrated: such steps with and without a share. basis: where shares come from.
WITH judged AS (
    SELECT run_id, step, arg_min(value, ts) AS share
    FROM labels
    WHERE metric = 'contribution' AND model = getvariable('judge')
    GROUP BY run_id, step
),
rates AS (
    SELECT run_id, avg(rating) AS contribution_rate, count(rating) AS rated, count(*) AS changed
    FROM (
        SELECT run_id, if(getvariable('judge') IS NULL, method_share, share) AS rating
        FROM step_changes
        JOIN steps USING (run_id, step)
        LEFT JOIN judged USING (run_id, step)
        WHERE valid AND method_share IS NOT NULL
    )
    GROUP BY run_id
)
SELECT
    run_id, task, profile, agent, model, contribution_rate,
    coalesce(rated, 0) AS steps_rated,
    coalesce(changed - rated, 0) AS steps_unrated,
    coalesce('model-labelled by ' || getvariable('judge'), 'syntax') AS basis
FROM runs
LEFT JOIN rates USING (run_id)
ORDER BY task, agent, model, seed, started_at
