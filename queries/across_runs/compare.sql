-- Whether one agent is really better than another: a paired t-test over their common tasks.
--
-- Each task gives one pair of means of normalised improvement (see `results`).
-- difference: the mean of agent - other. The better one stands first, or with --against AGENT that
--   agent stands second, and only its pairs are tested.
-- ci_low, ci_high: a 95% interval for the difference, not adjusted for the number of pairs.
-- p: two-sided. p_holm: adjusted across the pairs of one profile and feedback mode; significant
--   says that it is below 0.05.
-- tasks: the common ones; wins, losses: those on which agent is ahead, and behind.
--
-- In a paper: agent, model, other, other_model, tasks, difference:3, ci_low:3, ci_high:3, p, p_holm
WITH cells AS MATERIALIZED (
    SELECT
        board, profile, feedback, entry_id, entry, model, task,
        coalesce(getvariable('against') IN (agent, entry), false) AS reference,
        avg(improvement ORDER BY improvement) AS mean
    FROM results
    GROUP BY ALL
),
entrants AS (SELECT DISTINCT * EXCLUDE (task, mean) FROM cells),
differences AS (
    SELECT
        a.entry_id AS a_id, b.entry_id AS b_id,
        count(*) AS tasks,
        round(avg(a.mean - b.mean), 14) AS difference,
        stddev_samp(a.mean - b.mean) / sqrt(count(*)) AS sem,
        count(*) FILTER (a.mean - b.mean > 1e-12) AS wins,
        count(*) FILTER (b.mean - a.mean > 1e-12) AS losses
    FROM cells AS a
    JOIN cells AS b USING (board, task)
    WHERE a.mean - b.mean IS NOT NULL
    GROUP BY a_id, b_id
),
tests AS (
    SELECT
        a.board, a.entry AS agent, a.model, b.entry AS other, b.model AS other_model,
        coalesce(tasks, 0) AS tasks, wins, losses, difference, sem,
        if(sem > 1e-12, difference / sem, NULL) AS t,
        2 * student_t_tail(abs(t), tasks - 1) AS p,
        if(t IS NULL, NULL, student_t_quantile(0.975, tasks - 1) * sem) AS margin,
        a.profile, a.feedback
    FROM entrants AS a
    JOIN entrants AS b ON a.board = b.board AND a.entry_id <> b.entry_id
    LEFT JOIN differences ON (a_id, b_id) = (a.entry_id, b.entry_id)
    WHERE (b.reference OR getvariable('against') IS NULL) AND (
        a.reference <> b.reference
        OR (coalesce(difference, 0), b.entry_id) > (0, a.entry_id)
    )
)
SELECT
    agent, model, other, other_model, tasks, wins, losses, difference, sem,
    difference - margin AS ci_low, difference + margin AS ci_high, t, p,
    holm(p, list(p) OVER (PARTITION BY board)) AS p_holm,
    p_holm < 0.05 AS significant,
    CASE
        WHEN tasks < 2 THEN 'fewer than 2 common tasks'
        WHEN t IS NULL THEN 'the difference is the same on every task'
    END AS note,
    profile, feedback
FROM tests
ORDER BY board, p, agent, model, other, other_model
