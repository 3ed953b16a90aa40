-- The tasks of each board on which exactly one study has planned runs.
SELECT profile, feedback, list(DISTINCT task) AS study_tasks
FROM latest_plans
GROUP BY profile, feedback
HAVING count(DISTINCT log_id) = 1
