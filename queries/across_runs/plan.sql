-- What became of each run that a sweep planned. Each study's latest plan counts.
--
-- A run fills a cell as it does for `sweep`: whatever the agent's code, and under its logged name
-- as well as one that `rename` gave it. A fork fills none.
-- state: missing if no run has been started, and otherwise that of the run (see `entries`).
-- run_id: the run that counts, or else the latest one. repeats: the further runs of this cell.
--
-- In a terminal: study, task, entry, model, seed, state, run_id, repeats
-- In a paper: study, task, entry, model, seed, state, repeats
WITH cells AS MATERIALIZED (
    SELECT
        *,
        (
            profile, feedback, model, params::VARCHAR,
            budget_text(steps_assigned, max_seconds, max_tokens, max_cost_usd)
        ) AS setup
    FROM latest_plans
),
made AS MATERIALIZED (
    SELECT
        run_id, entry, state, counted, started_at, study, l.task, l.task_version, l.seed, l.draw,
        unnest(list_distinct([l.agent, e.agent])) AS agent,
        (
            l.profile, l.feedback, l.model, params::VARCHAR,
            budget_text(steps_assigned, max_seconds, max_tokens, max_cost_usd)
        ) AS setup
    FROM logged_runs AS l
    JOIN entries AS e USING (run_id)
    WHERE forked_from IS NULL
),
fates AS (
    SELECT
        log_id, seq,
        arg_max({'state': state, 'run_id': run_id, 'entry': entry}, (counted, started_at, run_id))
            AS fate,
        count(*) - 1 AS repeats
    FROM cells AS c
    JOIN made AS m USING (setup, agent, task, seed)
    -- A plan has no version of a task that could not be set up where the plan was logged.
    WHERE c.study IS NOT DISTINCT FROM m.study AND coalesce(c.task_version = m.task_version, true)
        AND c.draw IS NOT DISTINCT FROM m.draw
    GROUP BY log_id, seq
),
labels AS (SELECT setup, agent, arg_max(entry, started_at) AS label FROM made GROUP BY ALL)
SELECT
    study, task, coalesce(fate.entry, label, agent) AS entry, model, seed,
    coalesce(fate.state, 'missing') AS state, fate.run_id, coalesce(repeats, 0) AS repeats,
    agent, params, round, profile, feedback, task_version, draw
FROM cells
LEFT JOIN fates USING (log_id, seq)
LEFT JOIN labels USING (setup, agent)
ORDER BY study, seq
