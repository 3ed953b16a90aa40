-- The smallest difference between two entries that a design finds four times in five.
--
-- There is a row for the board's tasks with its present rounds (the median over tasks and entries;
-- this_design), and for other numbers of rounds.
-- smallest_difference: in the figure named by ranked_by, for p_these_tasks of `compare` below 0.05
--   on one pair. It is (t(0.975) + t(0.8)) * spread * sqrt(2 / (tasks * rounds)), with
--   Satterthwaite's degrees of freedom.
-- spread: the SD between the rounds of one entry on one task, pooled over the tasks. tasks_measured
--   of them have their own (see `round_spread`), and the others take that of the 2026 paper.
--
-- In a terminal: tasks, rounds, smallest_difference, this_design, spread
-- In a paper: tasks, rounds, smallest_difference:3, spread:3, tasks_measured
WITH cells AS (
    SELECT board, profile, feedback, ranked_by, task, entry_id, count(ranking_figure) AS rounds
    FROM results
    WHERE on_board
    GROUP BY ALL
),
boards AS (
    SELECT
        board, profile, feedback, ranked_by,
        count(DISTINCT task) AS tasks, quantile_disc(rounds, 0.5) FILTER (rounds > 0) AS present
    FROM cells
    GROUP BY ALL
),
measured AS (
    SELECT board, list(variance ORDER BY task) AS variances
    FROM round_spread
    SEMI JOIN cells USING (board, task)
    GROUP BY board
),
designs AS (
    SELECT
        board, profile, feedback, ranked_by, present,
        tasks, coalesce(variances, []) AS variances,
        unnest(list_distinct([1, 2, 3, 5, 10, 20, present])) AS rounds
    FROM boards
    LEFT JOIN measured USING (board)
),
figures AS (
    SELECT
        *,
        design_spread(variances, tasks) AS spread,
        smallest_difference(variances, tasks, rounds) AS difference
    FROM designs
)
SELECT
    tasks, rounds, difference AS smallest_difference,
    rounds IS NOT DISTINCT FROM present AS this_design,
    spread, len(variances) AS tasks_measured, ranked_by,
    CASE
        WHEN difference IS NULL THEN 'too few runs to reach p < 0.05'
        WHEN tasks_measured = 0 THEN 'the spread is that of the 2026 paper'
        WHEN tasks_measured < tasks THEN 'the spread is partly that of the 2026 paper'
    END AS note,
    profile, feedback
FROM figures
ORDER BY board, rounds
