-- Exploration Diversity: how widely each run's code ranged.
--
-- diversity: the mean Euclidean distance of the valid steps' embeddings from their centroid. Each
--   step counts, repeats too.
-- diversity_all_steps: the same over every executed step, the official scorer's Exploration Spread.
WITH vectors AS (
    SELECT run_id, valid, embedding(code_hash)::DOUBLE[] AS vector
    FROM steps
    WHERE code_hash IS NOT NULL
),
means AS (
    SELECT run_id, axis, avg(x) FILTER (valid) AS of_valid, avg(x) AS of_all
    FROM (SELECT run_id, valid, unnest(vector) AS x, generate_subscripts(vector, 1) AS axis FROM vectors)
    GROUP BY run_id, axis
),
centroids AS (
    SELECT
        run_id,
        list(of_valid ORDER BY axis) FILTER (of_valid IS NOT NULL) AS of_valid,
        list(of_all ORDER BY axis) AS of_all
    FROM means
    GROUP BY run_id
),
spreads AS (
    SELECT
        run_id,
        avg(list_distance(vector, of_valid)) FILTER (valid) AS diversity,
        avg(list_distance(vector, of_all)) AS diversity_all_steps
    FROM vectors
    JOIN centroids USING (run_id)
    GROUP BY run_id
)
SELECT
    run_id, task, profile, agent, model, diversity, diversity_all_steps,
    CASE WHEN diversity_all_steps IS NOT NULL THEN embedder_name(run_id) END AS embedder
FROM runs
LEFT JOIN spreads USING (run_id)
ORDER BY task, agent, model, seed, started_at
