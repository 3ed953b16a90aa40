-- How much the rounds of one entry differ on each task, which `power` rests on.
--
-- variance: that of the figure which the board is ranked by (see `results`), pooled over entries.
-- df: its degrees of freedom. A task with fewer than 2 has no row. Nor has any task of a board on
--   which no rounds differ, since that says nothing of the next agent.
WITH cells AS (
    SELECT
        board, profile, feedback, task, entry_id,
        count(ranking_figure) - 1 AS df,
        var_samp(ranking_figure ORDER BY ranking_figure) AS variance
    FROM results
    GROUP BY ALL
    HAVING df > 0
),
tasks AS (
    SELECT
        board, profile, feedback, task,
        sum(df * variance ORDER BY df, variance) / sum(df) AS variance, sum(df)::BIGINT AS df
    FROM cells
    GROUP BY ALL
)
FROM tasks
WHERE df >= 2
QUALIFY max(variance) OVER (PARTITION BY board) > 1e-24
ORDER BY board, task
