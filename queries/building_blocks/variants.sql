-- The label of the entry that each run belongs to.
--
-- entry: the agent's name. Where runs of one agent and model differ in parameters, code or budget,
--   what differs follows in brackets. Excluded and superseded runs make no difference. A fork is
--   an entry of its own, and says where it came from.
-- variant: the same without the budget.
-- code: the agent's hash. A user's agent in a log of format 1 has a hash of raw bytes; it takes the
--   hash of the first later run whose agent had those same bytes.
-- proposer_revision: that of fmlbench's proposer, where a user's agent imports it. Runs with
--   different revisions are one entry, and the leaderboard notes it.
-- pooled: `rename --merge` has pooled this code with other code.
--
-- An entry may have another budget on each task. So an agent's budgets are put in order of how many
-- runs have them, and one makes an entry of its own only if it meets an earlier one on some task.
WITH successors AS (
    SELECT
        format_1_agent_hash AS agent_hash,
        arg_min(agent_hash, started_at) AS later_hash,
        bool_or(proposer_revision IS NOT NULL) AS uses_proposer
    FROM logged_runs
    GROUP BY format_1_agent_hash
),
described AS MATERIALIZED (
    SELECT
        r.*,
        dense_rank() OVER (
            ORDER BY r.agent, r.model, r.profile, r.feedback, r.forked_agent, r.forked_at
        ) AS family,
        coalesce(r.proposer_revision, if(uses_proposer, 1, NULL)) AS proposer,
        coalesce(later_hash, r.agent_hash) AS code,
        bool_or(r.merged) OVER (PARTITION BY r.agent, code) AS pooled,
        list_transform(
            map_entries(coalesce(
                try_cast(r.params AS MAP(VARCHAR, JSON)),
                if(r.params IS NULL, MAP {}, MAP {'params': r.params})
            )),
            lambda each: each.key || '=' || coalesce(each.value::VARCHAR, 'null')
        ) AS settings,
        -- As logged, so that an entry stays the same at any --at-step.
        budget_text(l.steps_assigned, l.max_seconds, l.max_tokens, l.max_cost_usd) AS own_budget,
        l.status AS logged_status
    FROM runs AS r
    JOIN logged_runs AS l USING (run_id)
    LEFT JOIN successors ON successors.agent_hash = r.agent_hash
),
families AS (
    SELECT
        family,
        list_reduce(list(DISTINCT settings), lambda a, b: list_intersect(a, b)) AS shared_settings,
        count(DISTINCT settings) > 1 AS settings_differ,
        count(DISTINCT if(pooled, 'merged', coalesce(code, ''))) > 1 AS code_differs
    FROM described
    WHERE NOT excluded AND NOT superseded
    GROUP BY family
),
budgets AS (
    SELECT family, own_budget, bool_or(after_another) AS apart
    FROM (
        SELECT
            family, own_budget,
            dense_rank() OVER (PARTITION BY family, task ORDER BY runs DESC, own_budget) > 1
                AS after_another
        FROM (
            SELECT family, task, own_budget, count(*) OVER (PARTITION BY family, own_budget) AS runs
            FROM described
            WHERE NOT excluded AND NOT superseded
        )
    )
    GROUP BY family, own_budget
),
usual_budgets AS (
    SELECT
        family,
        bool_or(apart) AS budgets_differ,
        string_agg(own_budget, ' / ' ORDER BY own_budget) FILTER (NOT apart) AS usual_budget
    FROM budgets
    GROUP BY family
),
labelled AS (
    SELECT
        *,
        list_filter(settings, lambda each: each NOT IN shared_settings) AS own_settings,
        [
            'forked at step ' || forked_at || ' of ' || forked_agent,
            if(settings_differ, coalesce(reasons(', ', own_settings), 'defaults'), NULL),
            if(code_differs, if(pooled, 'merged', 'code ' || code[:8]), NULL),
            if(budgets_differ, nullif(if(NOT apart, usual_budget, own_budget), ''), NULL)
        ] AS differences
    FROM described
    LEFT JOIN families USING (family)
    LEFT JOIN usual_budgets USING (family)
    LEFT JOIN budgets USING (family, own_budget)
)
SELECT
    run_id,
    agent || coalesce(' [' || reasons('; ', differences) || ']', '') AS entry,
    agent || coalesce(' [' || reasons('; ', differences[:3]) || ']', '') AS variant,
    code, proposer AS proposer_revision, pooled, logged_status, own_budget AS logged_budget
FROM labelled
