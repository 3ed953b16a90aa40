-- Agents ranked by mean normalised improvement, with error bars.
--
-- There is one ranking for each profile and feedback mode, on the tasks that all its entries have a
-- result on. agent is the entry's label (see `entries`).
-- mean_improvement: the mean over those tasks of the mean over rounds.
-- sem_rounds: the sample SD of the rounds' means / sqrt(rounds), of the rounds that cover each task.
-- sem_tasks: the sample SD of the tasks' means / sqrt(tasks).
-- ci_low, ci_high: a 95% studentised bootstrap interval over rounds within tasks, for the mean
--   that further rounds on these same tasks would reach.
-- tasks_ci_low, tasks_ci_high: the same over tasks, for the mean on further tasks like these.
--   Where there is too little to resample, either is Student's t interval. Both stop at 0 and 1.
-- win_rate: strict wins / comparisons, against each other entry on each task and round.
-- tasks, rounds, runs: what the figures rest on. left_out: the entry's other runs.
-- tasks_expected: those that any entry tried. tasks_scored, tasks_failed: those that this entry
--   tried, with and without a result. missing_tasks: the expected ones that it has no result on.
-- mean_missing_as_zero: the mean over all expected tasks, with 0 for each that is missing.
-- marks: why to take the entry with care. note: why a figure is NULL.
--
-- In a paper: rank, agent, model, mean_improvement:3, sem_rounds:3, sem_tasks:3, ci_low:3,
--   ci_high:3, win_rate:3, tasks, runs, missing_tasks, marks
WITH all_runs AS MATERIALIZED (FROM results),
cells AS (
    SELECT
        board, entry_id, task,
        avg(improvement ORDER BY improvement) AS mean,
        list(improvement) FILTER (improvement IS NOT NULL) AS by_round
    FROM all_runs
    GROUP BY ALL
),
boards AS (
    SELECT
        board,
        list(DISTINCT task ORDER BY task) AS expected,
        count(DISTINCT entry_id) FILTER (mean IS NOT NULL) AS entrants
    FROM cells
    GROUP BY board
),
shared AS (
    SELECT board, task
    FROM cells
    JOIN boards USING (board)
    WHERE mean IS NOT NULL
    GROUP BY board, task, entrants
    HAVING count(*) = entrants
),
ranked_runs AS (
    FROM all_runs SEMI JOIN shared USING (board, task) WHERE improvement IS NOT NULL
),
over_tasks AS (
    SELECT
        entry_id,
        avg(mean ORDER BY mean) AS mean_improvement,
        stddev_samp(mean) / sqrt(count(*)) AS sem_tasks,
        bootstrap_interval(list(by_round)) AS ci,
        bootstrap_interval([list(mean)]) AS tasks_ci,
        count(*) AS tasks,
        sum(len(by_round))::BIGINT AS runs,
        min(len(by_round)) < max(len(by_round)) AS uneven
    FROM cells
    SEMI JOIN shared USING (board, task)
    WHERE mean IS NOT NULL
    GROUP BY entry_id
),
over_rounds AS (
    SELECT entry_id, stddev_samp(mean) / sqrt(count(*)) AS sem_rounds, count(*) AS rounds
    FROM (
        SELECT entry_id, avg(improvement) AS mean, count(*) AS tasks
        FROM ranked_runs
        GROUP BY entry_id, replicate
    )
    SEMI JOIN over_tasks USING (entry_id, tasks)
    GROUP BY entry_id
),
wins AS (
    SELECT entry_id, sum(beaten) / nullif(sum(rivals), 0) AS win_rate
    FROM (
        SELECT
            entry_id,
            -- Rounded, so that rounding error wins nothing.
            rank() OVER (contest ORDER BY round(improvement, 12)) - 1 AS beaten,
            count(*) OVER contest - 1 AS rivals
        FROM ranked_runs
        WINDOW contest AS (PARTITION BY board, task, replicate)
    )
    GROUP BY entry_id
),
coverage AS (
    SELECT
        entry_id,
        count(mean) AS tasks_scored,
        count(*) - count(mean) AS tasks_failed,
        coalesce(sum(mean), 0) AS total,
        coalesce(list(task) FILTER (mean IS NOT NULL), []) AS scored
    FROM cells
    GROUP BY entry_id
),
entrants AS (
    SELECT
        board, profile, feedback, entry_id, entry, model,
        count(*) AS all_runs,
        if(max(improvement) <= 1, 1, NULL) AS ceiling,
        bool_or(other_version) AS other_version,
        min(proposer_revision) FILTER (used) < max(proposer_revision) FILTER (used) AS mixed,
        bool_or(scoring = 'self_reported') AS self_reported,
        bool_or(sandbox = 'none') AS unsandboxed,
        bool_or(agent_isolation = 'in_process') AS in_process,
        bool_or(origin <> 'native') AS imported
    FROM all_runs
    GROUP BY board, profile, feedback, entry_id, entry, model
)
SELECT
    CASE WHEN mean_improvement IS NOT NULL THEN
        rank() OVER (PARTITION BY board ORDER BY round(mean_improvement, 12) DESC)
    END AS rank,
    entry AS agent, model, mean_improvement, sem_rounds, sem_tasks,
    clamped(ci[1], 0, ceiling) AS ci_low, clamped(ci[2], 0, ceiling) AS ci_high,
    clamped(tasks_ci[1], 0, ceiling) AS tasks_ci_low,
    clamped(tasks_ci[2], 0, ceiling) AS tasks_ci_high,
    win_rate,
    coalesce(tasks, 0) AS tasks, coalesce(rounds, 0) AS rounds, coalesce(runs, 0) AS runs,
    all_runs - coalesce(runs, 0) AS left_out,
    len(expected) AS tasks_expected, tasks_scored, tasks_failed,
    nullif(
        array_to_string(list_filter(expected, lambda task: task NOT IN scored), ', '), ''
    ) AS missing_tasks,
    total / tasks_expected AS mean_missing_as_zero,
    reasons(
        ', ',
        [
            if(tasks_scored < tasks_expected OR uneven, 'incomplete', NULL),
            if(self_reported, 'self-reported', NULL),
            if(unsandboxed, 'unsandboxed', NULL),
            if(in_process, 'not isolated', NULL),
            if(feedback = 'test', 'test feedback', NULL),
            if(imported, 'imported', NULL)
        ]
    ) AS marks,
    reasons(
        '; ',
        [
            CASE
                WHEN tasks_scored = 0 THEN 'no finished run with a result'
                WHEN tasks IS NULL THEN 'the entries share no task: narrow with --agent or --task'
                WHEN sem_rounds IS NULL THEN 'fewer than 2 full rounds'
                WHEN ci IS NULL THEN 'the rounds do not differ'
            END,
            CASE
                WHEN tasks = 1 THEN 'one task'
                WHEN tasks > 1 AND tasks_ci IS NULL THEN 'the tasks do not differ'
            END,
            if(tasks > 0 AND win_rate IS NULL, 'no rival', NULL),
            if(other_version, 'runs on another version of a task are left out', NULL),
            if(mixed, 'its runs used different revisions of the proposer', NULL)
        ]
    ) AS note,
    profile, feedback
FROM entrants
JOIN boards USING (board)
JOIN coverage USING (entry_id)
LEFT JOIN over_tasks USING (entry_id)
LEFT JOIN over_rounds USING (entry_id)
LEFT JOIN wins USING (entry_id)
ORDER BY board, rank, entry, model
