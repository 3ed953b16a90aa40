-- The entry that each run belongs to, and whether tables across runs count it.
--
-- entry: the agent's name. Where runs of one agent and model differ in parameters, code or budget,
--   what differs follows in brackets.
-- counted: the run finished, and is the first to do so for its entry, task and seed; so running a
--   seed again cannot replace its result.
-- replicate: a counted run's round. Where runs started one by one share a round, or have none, its
--   place in order of seed, from 0.
-- board: numbers the pairs of profile and feedback mode. No table pools two boards.
-- code: the agent's hash. A user's agent in a log of format 1 has a hash of raw bytes; it takes the
--   hash of the first later run whose agent had those same bytes.
-- proposer_revision: that of fmlbench's proposer, where a user's agent imports it. Runs with
--   different revisions are one entry, and the leaderboard notes it.
WITH successors AS (
    SELECT
        format_1_agent_hash AS agent_hash,
        arg_min(agent_hash, started_at) AS later_hash,
        bool_or(proposer_revision IS NOT NULL) AS uses_proposer
    FROM runs
    GROUP BY format_1_agent_hash
),
described AS (
    SELECT
        * REPLACE (coalesce(proposer_revision, if(uses_proposer, 1, NULL)) AS proposer_revision),
        coalesce(later_hash, agent_hash) AS code,
        list_transform(
            map_entries(coalesce(
                try_cast(params AS MAP(VARCHAR, JSON)),
                if(params IS NULL, MAP {}, MAP {'params': params})
            )),
            lambda each: each.key || '=' || coalesce(each.value::VARCHAR, 'null')
        ) AS settings,
        concat_ws(
            ', ',
            steps_assigned || ' steps', max_seconds || ' s', max_tokens || ' tokens',
            max_cost_usd || ' USD'
        ) AS budget
    FROM runs
    LEFT JOIN successors USING (agent_hash)
),
variants AS (
    SELECT
        agent, model, profile, feedback,
        list_reduce(list(DISTINCT settings), lambda a, b: list_intersect(a, b)) AS shared_settings,
        count(DISTINCT settings) > 1 AS settings_differ,
        count(DISTINCT coalesce(code, '')) > 1 AS code_differs,
        count(DISTINCT budget) > 1 AS budgets_differ
    FROM described
    GROUP BY agent, model, profile, feedback
),
labelled AS (
    SELECT
        d.*,
        list_filter(settings, lambda each: each NOT IN shared_settings) AS own_settings,
        concat_ws(
            '; ',
            if(settings_differ, coalesce(reasons(', ', own_settings), 'defaults'), NULL),
            if(code_differs, 'code ' || code[:8], NULL),
            if(budgets_differ, nullif(budget, ''), NULL)
        ) AS differences
    FROM described AS d
    JOIN variants AS v
        ON (d.agent, d.model, d.profile, d.feedback)
            IS NOT DISTINCT FROM (v.agent, v.model, v.profile, v.feedback)
),
judged AS (
    SELECT
        *,
        agent || if(differences = '', '', ' [' || differences || ']') AS entry,
        status = 'finished' AND row_number() OVER (
            PARTITION BY
                task, task_version, profile, feedback, entry, model, status,
                coalesce(seed::VARCHAR, run_id)
            ORDER BY started_at, round, run_id
        ) = 1 AS counted
    FROM labelled
)
SELECT
    run_id, task, task_version, profile, feedback, agent, model, entry, round, seed, status, counted,
    CASE
        WHEN NOT counted THEN NULL
        WHEN count(DISTINCT round) OVER same_entry = count(*) OVER same_entry THEN round
        ELSE row_number() OVER (same_entry ORDER BY seed, round, origin, started_at, run_id) - 1
    END AS replicate,
    dense_rank() OVER (ORDER BY profile, feedback) AS board,
    code, proposer_revision
FROM judged
WINDOW same_entry AS (PARTITION BY task, task_version, profile, feedback, entry, model, counted)
ORDER BY task, entry, model, seed, started_at
