-- Each run's normalised improvement, as `leaderboard` and `compare` count it.
--
-- used: the run is counted, and on its board's version of the task (see `entries`).
-- improvement, confirmed: normalized_improvement and confirmed_improvement of `performance`. NULL
--   unless the run is used.
-- ranked: its entry has a result on each of the board's tasks.
-- ranked_by: confirmed_improvement where each run of the ranked entries on the board's tasks has
--   one, and otherwise mean_improvement. ranking_figure: the run's figure of that kind.
-- MLE-bench reports have no baseline to improve on; see `medals`. A run that has been extended has
-- no row, since the longer run holds its steps.
--
-- In a terminal: run_id, task, entry, model, seed, state, used, improvement, confirmed
WITH scored AS (
    SELECT
        e.*, origin, scoring, sandbox, agent_isolation, params, selected_step, seeds_failed,
        nullif(budget_text(steps_assigned, max_seconds, max_tokens, max_cost_usd), '') AS budget,
        dense_rank() OVER (ORDER BY board, entry, e.model) AS entry_id,
        counted AND NOT other_version AS used,
        if(used, normalized_improvement, NULL) AS improvement,
        if(used, confirmed_improvement, NULL) AS confirmed,
        on_board AND improvement IS NOT NULL AS in_the_mean,
        coalesce(
            len(study_tasks), count(DISTINCT e.task) FILTER (on_board) OVER (PARTITION BY board)
        ) AS board_tasks
    FROM entries AS e
    JOIN runs USING (run_id)
    JOIN outcomes USING (run_id)
    LEFT JOIN study_boards AS s
        ON (e.profile, e.feedback) IS NOT DISTINCT FROM (s.profile, s.feedback)
    WHERE origin NOT LIKE 'mle-bench:%' AND state <> 'extended'
),
placed AS (
    SELECT
        *,
        count(DISTINCT task) FILTER (in_the_mean) OVER (PARTITION BY entry_id)
            = nullif(board_tasks, 0) IS TRUE AS ranked
    FROM scored
)
SELECT
    run_id, board, profile, feedback, entry_id, entry, agent, model, task, task_version, replicate,
    status, other_version, used, improvement, origin, scoring, sandbox, agent_isolation,
    proposer_revision, seed, params, on_board, ranked, confirmed,
    if(
        coalesce(
            bool_and(confirmed IS NOT NULL) FILTER (ranked AND in_the_mean) OVER whole_board,
            bool_and(confirmed IS NOT NULL) FILTER (improvement IS NOT NULL) OVER whole_board
        ),
        'confirmed_improvement', 'mean_improvement'
    ) AS ranked_by,
    if(ranked_by = 'confirmed_improvement', confirmed, improvement) AS ranking_figure,
    state, pooled, code, selected_step IS NOT NULL AS has_valid_step, seeds_failed, budget,
    draws
FROM placed
WINDOW whole_board AS (PARTITION BY board)
ORDER BY entry_id, task, replicate
