-- MLE-bench's medal rates, from imported grading reports.
--
-- any_medal_pct: the mean over seeds of 100 * medals / competitions in the split. A competition
--   with no valid submission has no medal.
-- sem_seeds: the sample SD of the seeds' rates / sqrt(seeds). NULL with one seed.
-- sem_tasks: the sample SD of the competitions' rates / sqrt(competitions).
--
-- In a paper: agent, model, split, any_medal_pct:2, sem_seeds:2, sem_tasks:2, seeds, competitions
WITH graded AS (
    SELECT
        run_id,
        max(value) FILTER (metric = 'any_medal' AND split = 'test') AS medal,
        list(DISTINCT metric[7:]) FILTER (metric LIKE 'split:%') AS splits
    FROM scores
    WHERE metric = 'any_medal' OR metric LIKE 'split:%'
    GROUP BY run_id
),
outcomes AS (
    SELECT
        entry, model, task, replicate, 100 * coalesce(medal, 0) AS pct,
        unnest(list_append(coalesce(splits, []), 'all')) AS split
    FROM entries
    JOIN graded USING (run_id)
    SEMI JOIN (FROM runs WHERE origin LIKE 'mle-bench:%') USING (run_id)
    WHERE counted
),
rates AS (
    SELECT entry, model, split, replicate, task, avg(pct) AS pct
    FROM outcomes
    GROUP BY entry, model, split, GROUPING SETS (replicate, task)
)
SELECT
    entry AS agent, model, split,
    avg(pct) FILTER (task IS NULL) AS any_medal_pct,
    stddev_samp(pct) FILTER (task IS NULL) / sqrt(count(replicate)) AS sem_seeds,
    stddev_samp(pct) FILTER (task IS NOT NULL) / sqrt(count(task)) AS sem_tasks,
    count(replicate) AS seeds,
    count(task) AS competitions,
    reasons(
        '; ', [if(seeds < 2, 'one seed', NULL), if(competitions < 2, 'one competition', NULL)]
    ) AS note
FROM rates
GROUP BY entry, model, split
ORDER BY entry, model, list_position(['low', 'medium', 'high', 'all'], split)
