-- The calls, tokens and money of each run, by what the calls were for.
--
-- There is one row for each label that the agent gave to lab.ask, and each model that it called
-- under that label. A call without a label has NULL. A run that logged no call has no row.
-- model: the run's. called: the model of these calls. share: their part of the run's cost_usd.
--
-- In a terminal: run_id, task, agent, label, called, calls, input_tokens, output_tokens, cost_usd,
--   share
SELECT
    run_id, task, profile, agent, model,
    part.label, part.model AS called, part.calls, part.input_tokens, part.output_tokens,
    part.input_tokens + part.output_tokens AS total_tokens,
    part.cost_usd, part.cost_usd / nullif(run_cost, 0) AS share
FROM (
    SELECT run_id, task, profile, agent, model, cost_usd AS run_cost, unnest(by_label) AS part
    FROM cost
)
ORDER BY task, agent, model, run_id, part.label, called
