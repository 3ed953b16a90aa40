-- How many of its steps each run took, and how many of those were valid.
--
-- success_rate: valid / executed. completion_rate: executed / assigned. The baseline is no step.
WITH counts AS (
    SELECT run_id, count(*) AS executed, count(*) FILTER (valid) AS valid FROM steps GROUP BY run_id
)
SELECT
    run_id, task, profile, agent, model, status, steps_assigned,
    coalesce(executed, 0) AS steps_executed,
    coalesce(valid, 0) AS steps_valid,
    steps_valid / nullif(steps_executed, 0) AS success_rate,
    steps_executed / nullif(steps_assigned, 0) AS completion_rate
FROM runs
LEFT JOIN counts USING (run_id)
ORDER BY task, agent, model, seed, started_at
