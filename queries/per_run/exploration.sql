-- How far, and in how many directions, each run's code moved.
--
-- All are over the embeddings of every executed step, valid or not.
-- reach: the largest Euclidean distance from a step to the baseline.
-- uniqueness: clusters / steps, by average linkage on cosine distance cut at 0.015. Zero vectors
--   (blank code) make one more cluster.
-- effective_dim: (Σλ)² / Σλ² of the covariance; 0 with fewer than two steps or no spread.
WITH code AS (
    SELECT
        run_id,
        list(code_hash ORDER BY step) FILTER (step > 0) AS all_steps,
        any_value(code_hash) FILTER (step = 0) AS baseline
    FROM steps_and_baselines
    WHERE code_hash IS NOT NULL
    GROUP BY run_id
)
SELECT
    run_id, task, profile, agent, model,
    embedding_reach(all_steps, baseline) AS reach,
    embedding_clusters(all_steps, 0.015) / len(all_steps) AS uniqueness,
    if(all_steps IS NULL AND baseline IS NOT NULL, 0, embedding_dimension(all_steps))
        AS effective_dim,
    embedder_name(code.run_id) AS embedder
FROM runs
LEFT JOIN code USING (run_id)
ORDER BY task, agent, model, seed, started_at
