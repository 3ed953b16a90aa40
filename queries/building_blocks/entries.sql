-- The entry that each run belongs to, whether tables across runs count it, and if not, why.
--
-- entry, code, proposer_revision: see `variants`.
-- counted: the run finished or failed by its agent's fault, is neither excluded nor extended, and
--   is the first to finish for its entry, task, seed and draw; so running a seed again cannot
--   replace its result.
-- state: finished, agent failed (both counted), repeated, excluded, extended (the longer run counts
--   in its place), running, or stopped (by the provider, the machine or the user).
-- replicate: a counted run's round. Where runs started one by one share a round, or have none, its
--   place in order of seed, from 0.
-- board: numbers the pairs of profile and feedback mode. No table pools two boards.
-- other_version: it is not on the board's version of its task. That is the newest which more than
--   half of the task's entries have a result on, or else the one that most of them have.
-- on_board: its task is one of the board's. Those are a study's (see `study_boards`), or else the
--   tasks that more than half of the entries have a result on.
--   In both counts, entries that differ only in budget are one, and forks count only where
--   the board has nothing else.
-- why: the reason that the leaderboard leaves it out; NULL if it does not.
-- draws: the number of its draw, or for a secret draw `secret-` and the secret's id. Like `draw`, it
--   is NULL for a task without draws.
--
-- In a terminal: run_id, task, entry, model, seed, state, why
WITH judged AS (
    SELECT
        r.* EXCLUDE (proposer_revision), v.* EXCLUDE (run_id),
        dense_rank() OVER (ORDER BY profile, feedback) AS board,
        NOT excluded AND has_result(status, stop_reason) AS has_ended,
        first(run_id) OVER (
            PARTITION BY
                task, task_version, profile, feedback, entry, model, has_ended, draw,
                logged_budget, coalesce(seed::VARCHAR, run_id)
            ORDER BY logged_status <> 'finished', ended_at, started_at, round, run_id
        ) AS first_run,
        has_ended AND run_id = first_run AND NOT superseded AS counted,
        origin NOT LIKE 'mle-bench:%' AND metric_span(
            metric_best, metric_worst, worst_is_baseline, baseline_test
        ) + baseline_test IS NOT NULL AS has_scale
    FROM runs AS r
    JOIN variants AS v USING (run_id)
),
all_runs AS MATERIALIZED (
    SELECT
        *,
        counted AND has_scale AS has_figure,
        bool_or(has_figure AND forked_from IS NULL) OVER (PARTITION BY board) AS has_others,
        if(has_figure AND (forked_from IS NULL OR NOT has_others), (variant, model), NULL) AS voter
    FROM judged
),
versions AS (
    SELECT board, task, task_version AS board_version, voters
    FROM (
        SELECT
            board, task, task_version, count(DISTINCT voter) AS voters,
            min(started_at) AS since, bool_and(excluded) AS all_excluded
        FROM all_runs
        GROUP BY ALL
    )
    JOIN (SELECT board, task, count(DISTINCT voter) AS everyone FROM all_runs GROUP BY ALL)
        USING (board, task)
    QUALIFY row_number() OVER (
        PARTITION BY board, task
        ORDER BY least(voters, everyone // 2 + 1) DESC, all_excluded, since DESC, task_version
    ) = 1
),
boards AS (
    SELECT board, everyone, study_tasks
    FROM (
        SELECT board, profile, feedback, count(DISTINCT voter) AS everyone FROM all_runs GROUP BY ALL
    ) AS b
    LEFT JOIN study_boards AS s
        ON (b.profile, b.feedback) IS NOT DISTINCT FROM (s.profile, s.feedback)
)
SELECT
    run_id, task, task_version, profile, feedback, agent, model, entry, round, seed, status, counted,
    CASE
        WHEN NOT counted THEN NULL
        WHEN count(DISTINCT round) OVER same_entry = count(*) OVER same_entry THEN round
        ELSE row_number() OVER (same_entry ORDER BY seed, draw, round, origin, started_at, run_id) - 1
    END AS replicate,
    board, code, proposer_revision,
    CASE
        WHEN excluded THEN 'excluded'
        WHEN superseded THEN 'extended'
        WHEN counted THEN if(status = 'finished', 'finished', 'agent failed')
        WHEN has_ended THEN 'repeated'
        WHEN status = 'running' THEN 'running'
        ELSE 'stopped'
    END AS state,
    task_version IS DISTINCT FROM board_version AS other_version,
    coalesce(task IN study_tasks, 2 * voters > everyone) AS on_board,
    CASE
        WHEN excluded THEN 'excluded: ' || coalesce(excluded_why, 'no reason given')
        WHEN superseded THEN 'it was extended as run ' || extended_by
        WHEN state = 'repeated' THEN 'run ' || first_run || ' finished this seed first'
        WHEN state = 'running' THEN 'it is still running'
        WHEN state = 'stopped' THEN
            'it did not finish (' || coalesce(stop_reason, status) || '): see `fmlbench resume`'
        WHEN NOT has_scale THEN 'it has no test score of the baseline, or no range of the metric'
        WHEN other_version THEN
            'the board is on another version of its task' || coalesce(', ' || board_version, '')
        WHEN NOT on_board THEN 'its task is not ' || if(
            study_tasks IS NULL, 'one that most entries have', 'in the study'
        )
    END AS why,
    pooled, draw, draws_name(draw, secret_id) AS draws
FROM all_runs
JOIN versions USING (board, task)
JOIN boards USING (board)
WINDOW same_entry AS (PARTITION BY task, task_version, profile, feedback, entry, model, counted)
ORDER BY task, entry, model, seed, started_at
