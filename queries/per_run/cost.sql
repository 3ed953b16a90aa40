-- The tokens, money and time that each run took, in all and per executed step.
--
-- One call with an unknown count or price makes that total NULL. A run with no model cost 0; one
-- that names a model and logged no call is NULL. seconds leaves out set-up, the baseline and any
-- time spent interrupted. by_label: the calls, tokens and money for each label and model that the
-- agent gave to lab.ask, as a list. `cost_by_label` has a row for each.
--
-- A call counts once, under the run that paid for it. For an extended, forked or rescored run,
-- whole_tokens and whole_cost_usd add the calls that it inherited. Tables across runs use those, and
-- so do the figures per step. seconds includes the inherited steps too.
--
-- In a terminal: run_id, task, agent, model, input_tokens, output_tokens, total_tokens, cost_usd,
--   seconds, cost_usd_per_step, whole_cost_usd
WITH labelled AS (
    SELECT
        run_id, inherited, label, model,
        count(*) AS calls,
        known_sum(input_tokens)::BIGINT AS input_tokens,
        known_sum(output_tokens)::BIGINT AS output_tokens,
        known_sum(cost_usd) AS cost_usd
    FROM all_llm_calls
    GROUP BY run_id, inherited, label, model
),
calls AS (
    SELECT
        run_id,
        sum(calls) AS calls,
        known_sum(if(inherited, 0, input_tokens))::BIGINT AS own_input,
        known_sum(if(inherited, 0, output_tokens))::BIGINT AS own_output,
        known_sum(if(inherited, 0, cost_usd)) AS own_cost,
        known_sum(input_tokens)::BIGINT AS input_tokens,
        known_sum(output_tokens)::BIGINT AS output_tokens,
        known_sum(cost_usd) AS cost_usd,
        list(
            struct_pack(label, model, calls, input_tokens, output_tokens, cost_usd)
            ORDER BY label, model
        ) FILTER (NOT inherited) AS by_label
    FROM labelled
    GROUP BY run_id
),
totals AS (
    SELECT
        runs.*,
        calls IS NULL AND origin = 'native' AND coalesce(model = 'mutator', true) AS free,
        if(free, 0, own_input) AS input_tokens,
        if(free, 0, own_output) AS output_tokens,
        if(free, 0, own_cost) AS cost_usd,
        if(free, 0, calls.input_tokens) AS whole_input,
        if(free, 0, calls.output_tokens) AS whole_output,
        if(free, 0, calls.cost_usd) AS whole_cost_usd,
        by_label,
        steps
    FROM runs
    LEFT JOIN calls USING (run_id)
    LEFT JOIN (SELECT run_id, count(*) AS steps FROM steps GROUP BY run_id) USING (run_id)
)
SELECT
    run_id, task, profile, agent, model,
    input_tokens, output_tokens, input_tokens + output_tokens AS total_tokens, cost_usd, seconds,
    whole_input / steps AS input_tokens_per_step,
    whole_output / steps AS output_tokens_per_step,
    (whole_input + whole_output) / steps AS total_tokens_per_step,
    whole_cost_usd / steps AS cost_usd_per_step,
    seconds / steps AS seconds_per_step,
    by_label, whole_input + whole_output AS whole_tokens, whole_cost_usd
FROM totals
ORDER BY task, agent, model, seed, started_at
