-- Each entry's figures on its board's tasks. `leaderboard` explains the columns.
WITH scored AS MATERIALIZED (FROM results WHERE on_board AND improvement IS NOT NULL),
cells AS MATERIALIZED (
    SELECT
        entry_id, task, count(*) AS n,
        avg(improvement ORDER BY improvement) AS mean,
        var_samp(improvement) / n AS variance,
        known_sum(confirmed) / n AS confirmed_mean,
        var_samp(confirmed) / n AS confirmed_variance
    FROM scored
    GROUP BY ALL
),
over_tasks AS (
    SELECT
        entry_id, count(*) AS tasks, sum(n)::BIGINT AS runs, min(n) AS rounds,
        min(n) < max(n) AS uneven,
        avg(mean ORDER BY mean) AS mean_improvement,
        sqrt(known_sum(variance)) / tasks AS error,
        stddev_samp(mean) / sqrt(tasks) AS sem_tasks,
        bootstrap_interval([list(mean)]) AS tasks_ci,
        known_sum(confirmed_mean) / tasks AS confirmed_improvement,
        sqrt(known_sum(confirmed_variance)) / tasks AS confirmed_error,
        CASE WHEN rounds > 1 THEN interval_t(rounds - 1) END AS t
    FROM cells
    GROUP BY entry_id
),
over_seeds AS (
    SELECT entry_id, stddev_samp(mean) / sqrt(count(*)) AS sem_seeds
    FROM (
        SELECT entry_id, avg(improvement) AS mean, count(*) AS tasks
        FROM scored
        WHERE seed IS NOT NULL
        GROUP BY entry_id, seed
        HAVING count(DISTINCT task) = count(*)  -- a seed that met several draws is no one round
    )
    SEMI JOIN over_tasks USING (entry_id, tasks)
    GROUP BY entry_id
),
-- Rounded, so that rounding error wins nothing.
contenders AS MATERIALIZED (
    SELECT board, task, entry_id, seed, draws, round(improvement, 12) AS figure
    FROM scored
    WHERE ranked
),
contests AS (
    SELECT
        a.entry_id,
        coalesce(
            avg((a.figure > b.figure)::INT)
                FILTER (a.seed = b.seed AND a.draws IS NOT DISTINCT FROM b.draws),
            avg((a.figure > b.figure)::INT)
        ) AS won
    FROM contenders AS a
    JOIN contenders AS b USING (board, task)
    WHERE a.entry_id <> b.entry_id
    GROUP BY a.entry_id, b.entry_id, task
)
SELECT
    entry_id, tasks, runs, rounds, uneven, mean_improvement, sem_tasks, tasks_ci,
    coalesce(sem_seeds, error) AS sem_rounds,
    if(error > 1e-12 * abs(mean_improvement), t * error, NULL) AS margin,
    confirmed_improvement,
    if(confirmed_error > 1e-12 * abs(confirmed_improvement), t * confirmed_error, NULL)
        AS confirmed_margin,
    win_rate
FROM over_tasks
LEFT JOIN over_seeds USING (entry_id)
LEFT JOIN (SELECT entry_id, avg(won) AS win_rate FROM contests GROUP BY entry_id) USING (entry_id)
