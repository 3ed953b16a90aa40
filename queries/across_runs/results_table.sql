-- The table of a paper: tasks down, entries across, and mean ± SD over rounds, the best in bold.
--
-- mean, sd, runs: of the figure that the leaderboard is ranked by, which ranked_by names.
-- best: no ranked entry has a higher mean on this task.
-- marks: the entry's marks on the leaderboard.
-- The last row of a board, whose task is NULL, has each ranked entry's mean over the tasks. Its sd is
-- that of the mean of one round: sqrt(sum over tasks of sd²) / tasks.
-- CSV, JSON, Parquet and SQL give a row for each task and entry.
--
-- Entries across.
WITH cells AS MATERIALIZED (
    SELECT
        board, profile, feedback, ranked_by, entry_id, entry, model, ranked, task,
        known_sum(ranking_figure) / count(*) AS mean,
        if(mean IS NULL, NULL, stddev_samp(ranking_figure)) AS sd,
        count(*) AS runs
    FROM results
    WHERE on_board AND improvement IS NOT NULL
    GROUP BY board, profile, feedback, ranked_by, entry_id, entry, model, ranked, task
),
with_means AS (
    FROM cells
    UNION ALL BY NAME
    SELECT
        board, profile, feedback, ranked_by, entry_id, entry, model, ranked,
        avg(mean) AS mean, sqrt(known_sum(sd * sd)) / count(*) AS sd, sum(runs)::BIGINT AS runs
    FROM cells
    WHERE ranked
    GROUP BY board, profile, feedback, ranked_by, entry_id, entry, model, ranked
)
SELECT
    task, entry AS agent, r.model, mean, sd, runs,
    ranked AND round(mean, 12) = max(round(mean, 12)) FILTER (ranked) OVER (PARTITION BY board, task)
        AS best,
    ranked_by, r.profile, r.feedback, marks
FROM with_means AS r
JOIN (SELECT agent, model, profile, feedback, marks FROM leaderboard) AS l
    ON (entry, r.model, r.profile, r.feedback)
        IS NOT DISTINCT FROM (l.agent, l.model, l.profile, l.feedback)
ORDER BY
    board, task NULLS LAST,
    max(mean) FILTER (task IS NULL) OVER (PARTITION BY entry_id) DESC NULLS LAST, entry_id
