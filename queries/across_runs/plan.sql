-- What became of each run that a sweep planned. Each study's latest plan counts.
--
-- state: missing if no run has been started, and otherwise that of the run (see `entries`).
-- run_id: the run that counts, or else the latest one. repeats: the further runs of this cell.
--
-- In a terminal: study, task, entry, model, seed, state, run_id, repeats
-- In a paper: study, task, entry, model, seed, state, repeats
WITH cells AS (
    SELECT
        *,
        (
            profile, feedback, agent, model, agent_hash, params::VARCHAR,
            budget_text(steps_assigned, max_seconds, max_tokens, max_cost_usd)
        ) AS setup
    FROM latest_plans
),
made AS MATERIALIZED (
    SELECT
        run_id, entry, state, counted, started_at, l.task, l.task_version, l.seed,
        (
            l.profile, l.feedback, l.agent, l.model, code, params::VARCHAR,
            budget_text(steps_assigned, max_seconds, max_tokens, max_cost_usd)
        ) AS setup
    FROM logged_runs AS l
    JOIN entries USING (run_id)
),
fates AS (
    SELECT
        setup, task, task_version, seed,
        arg_max({'state': state, 'run_id': run_id}, (counted, started_at, run_id)) AS fate,
        count(*) - 1 AS repeats
    FROM made
    GROUP BY ALL
)
SELECT
    study, task, coalesce(entry, agent) AS entry, model, seed,
    coalesce(fate.state, 'missing') AS state, fate.run_id, coalesce(repeats, 0) AS repeats,
    agent, params, round, profile, feedback, task_version
FROM cells
LEFT JOIN fates USING (setup, task, task_version, seed)
LEFT JOIN (SELECT setup, arg_max(entry, started_at) AS entry FROM made GROUP BY setup) USING (setup)
ORDER BY study, seq
