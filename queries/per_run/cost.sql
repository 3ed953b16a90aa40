-- The tokens, money and time that each run took, in all and per executed step.
--
-- One call with an unknown count or price makes that total NULL. A run with no model cost 0; one
-- that names a model and logged no call is NULL. seconds leaves out set-up, the baseline and any
-- time spent interrupted. by_label: the calls, tokens and money for each label and model that the
-- agent gave to lab.ask, as a list. `cost_by_label` has a row for each.
--
-- In a terminal: run_id, task, agent, model, input_tokens, output_tokens, total_tokens, cost_usd,
--   seconds, cost_usd_per_step
WITH labelled AS (
    SELECT
        run_id, label, model,
        count(*) AS calls,
        known_sum(input_tokens)::BIGINT AS input_tokens,
        known_sum(output_tokens)::BIGINT AS output_tokens,
        known_sum(cost_usd) AS cost_usd
    FROM llm_calls
    GROUP BY run_id, label, model
),
calls AS (
    SELECT
        run_id,
        sum(calls) AS calls,
        known_sum(input_tokens)::BIGINT AS input_tokens,
        known_sum(output_tokens)::BIGINT AS output_tokens,
        known_sum(cost_usd) AS cost_usd,
        list(
            struct_pack(label, model, calls, input_tokens, output_tokens, cost_usd)
            ORDER BY label, model
        ) AS by_label
    FROM labelled
    GROUP BY run_id
),
totals AS (
    SELECT
        runs.*,
        calls IS NULL AND origin = 'native' AND coalesce(model = 'mutator', true) AS free,
        if(free, 0, calls.input_tokens) AS input_tokens,
        if(free, 0, calls.output_tokens) AS output_tokens,
        if(free, 0, calls.cost_usd) AS cost_usd,
        by_label,
        steps
    FROM runs
    LEFT JOIN calls USING (run_id)
    LEFT JOIN (SELECT run_id, count(*) AS steps FROM steps GROUP BY run_id) USING (run_id)
)
SELECT
    run_id, task, profile, agent, model,
    input_tokens, output_tokens, input_tokens + output_tokens AS total_tokens, cost_usd, seconds,
    input_tokens / steps AS input_tokens_per_step,
    output_tokens / steps AS output_tokens_per_step,
    total_tokens / steps AS total_tokens_per_step,
    cost_usd / steps AS cost_usd_per_step,
    seconds / steps AS seconds_per_step,
    by_label
FROM totals
ORDER BY task, agent, model, seed, started_at
