-- The 2025 paper's process table: how each agent searched, and what that cost.
--
-- For each figure of `diversity`, `step_rates` and `cost`: its mean, its sample SD, and the number
--   of runs that have it (n). An SD needs two runs.
-- runs: counted runs (see `entries`) on their board's version of each task (see `results`), over
--   `tasks` tasks. left_out: the entry's other runs.
--
-- In a terminal: agent, model, runs, left_out, diversity_mean, success_rate_mean,
--   completion_rate_mean, total_tokens_mean, cost_usd_mean, seconds_mean
-- In a paper: agent, model, runs, diversity_mean:2, diversity_sd:2, success_rate_mean:2,
--   success_rate_sd:2, completion_rate_mean:2, completion_rate_sd:2, total_tokens_mean:0,
--   total_tokens_sd:0, cost_usd_mean:2, cost_usd_sd:2, seconds_mean:0, seconds_sd:0
WITH figures AS (
    SELECT
        run_id, diversity, embedder, success_rate, completion_rate, whole_tokens AS total_tokens,
        whole_cost_usd AS cost_usd, seconds
    FROM diversity
    JOIN step_rates USING (run_id)
    JOIN cost USING (run_id)
)
SELECT
    entry AS agent, model,
    count(f.run_id) AS runs,
    count(*) - count(f.run_id) AS left_out,
    count(DISTINCT task) FILTER (f.run_id IS NOT NULL) AS tasks,
    avg(diversity) AS diversity_mean, stddev_samp(diversity) AS diversity_sd,
    count(diversity) AS diversity_n,
    avg(success_rate) AS success_rate_mean, stddev_samp(success_rate) AS success_rate_sd,
    count(success_rate) AS success_rate_n,
    avg(completion_rate) AS completion_rate_mean, stddev_samp(completion_rate) AS completion_rate_sd,
    count(completion_rate) AS completion_rate_n,
    avg(total_tokens) AS total_tokens_mean, stddev_samp(total_tokens) AS total_tokens_sd,
    count(total_tokens) AS total_tokens_n,
    avg(cost_usd) AS cost_usd_mean, stddev_samp(cost_usd) AS cost_usd_sd,
    count(cost_usd) AS cost_usd_n,
    avg(seconds) AS seconds_mean, stddev_samp(seconds) AS seconds_sd,
    count(seconds) AS seconds_n,
    if(runs = 0, 'no finished run', reasons('; ', [
        if(runs = 1, 'one run gives no SD', NULL),
        if(diversity_n < runs, 'some runs have no valid step with code on record', NULL),
        if(least(total_tokens_n, cost_usd_n) < runs, 'some tokens or prices are unknown', NULL)
    ])) AS note,
    profile, feedback, any_value(embedder) AS embedder
FROM results AS r
LEFT JOIN figures AS f ON f.run_id = if(r.used, r.run_id, NULL)
GROUP BY entry_id, entry, model, profile, feedback
ORDER BY entry_id
