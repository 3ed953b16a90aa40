-- The tasks of each board on which exactly one study has planned runs.
--
-- A plan that has fewer runs than the board has on other tasks is a trial, and sets no tasks.
WITH plans AS (
    SELECT profile, feedback, list(DISTINCT task) AS study_tasks, count(*) AS planned
    FROM latest_plans
    GROUP BY profile, feedback
    HAVING count(DISTINCT log_id) = 1
)
SELECT profile, feedback, study_tasks
FROM plans AS p
WHERE planned >= (
    SELECT count(*) FROM runs AS r
    WHERE (r.profile, r.feedback) IS NOT DISTINCT FROM (p.profile, p.feedback)
        AND r.task NOT IN study_tasks AND NOT excluded
)
