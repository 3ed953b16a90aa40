-- Each run's normalised improvement, as `leaderboard` and `compare` count it.
--
-- used: the run is counted (see `entries`), and on its board's version of the task. That is the
--   version which most entries have a result on, and the newest of those.
-- improvement: NULL unless the run is used.
-- MLE-bench reports have no baseline to improve on; see `medals`.
WITH scored AS (
    SELECT
        e.*, origin, scoring, sandbox, agent_isolation, started_at, params,
        if(counted, p.normalized_improvement, NULL) AS figure, p.confirmed_improvement
    FROM entries AS e
    JOIN runs USING (run_id)
    JOIN performance AS p USING (run_id)
    WHERE origin NOT LIKE 'mle-bench:%'
),
versions AS (
    SELECT board, task, task_version AS board_version
    FROM scored
    GROUP BY board, task, task_version
    QUALIFY row_number() OVER (
        PARTITION BY board, task
        ORDER BY
            count(DISTINCT (entry, model)) FILTER (figure IS NOT NULL) DESC,
            max(started_at) DESC, task_version
    ) = 1
)
SELECT
    run_id, board, profile, feedback,
    dense_rank() OVER (ORDER BY board, entry, model) AS entry_id,
    entry, agent, model, task, task_version, replicate, status,
    task_version IS DISTINCT FROM board_version AS other_version,
    counted AND NOT other_version AS used,
    if(used, figure, NULL) AS improvement,
    origin, scoring, sandbox, agent_isolation, proposer_revision,
    seed, params,
    true AS on_board,
    true AS ranked,
    if(used, confirmed_improvement, NULL) AS confirmed,
    if(
        bool_and(confirmed IS NOT NULL) FILTER (improvement IS NOT NULL) OVER (PARTITION BY board),
        'confirmed_improvement', 'mean_improvement'
    ) AS ranked_by,
    if(ranked_by = 'confirmed_improvement', confirmed, improvement) AS ranking_figure
FROM scored
JOIN versions USING (board, task)
ORDER BY entry_id, task, replicate
