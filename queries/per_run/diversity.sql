-- Exploration Diversity: how widely each run's code ranged.
--
-- diversity: the mean Euclidean distance of the valid steps' embeddings from their centroid. Each
--   step counts, repeats too.
-- diversity_all_steps: the same over every executed step, the official scorer's Exploration Spread.
WITH code AS (
    SELECT
        run_id,
        list(code_hash ORDER BY step) FILTER (valid) AS valid_steps,
        list(code_hash ORDER BY step) AS all_steps
    FROM steps
    WHERE code_hash IS NOT NULL
    GROUP BY run_id
)
SELECT
    run_id, task, profile, agent, model,
    embedding_spread(valid_steps) AS diversity,
    embedding_spread(all_steps) AS diversity_all_steps,
    embedder_name(code.run_id) AS embedder
FROM runs
LEFT JOIN code USING (run_id)
ORDER BY task, agent, model, seed, started_at
