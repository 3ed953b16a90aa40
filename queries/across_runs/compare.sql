-- Whether one entry is really better than another: on these tasks, and on further tasks.
--
-- A pair is compared on its common tasks. The better one stands first, or with --against AGENT that
-- agent stands second, and only its pairs are tested. Every p is two-sided, and *_holm adjusts it
-- across the pairs of one profile and feedback mode.
--
-- These columns use the figure that the leaderboard ranks by, which ranked_by names (see `results`):
-- ranked_difference: the mean over tasks of agent's mean - other's mean.
-- probability_better: the chance that a run of agent beats a run of other on the same task, over all
--   pairs of runs, with a tie as a half. Each task has the same weight.
-- p_these_tasks: would further rounds on these tasks agree? A permutation test, which swaps the two
--   entries' runs within each task. It works on one task too.
-- p_further_tasks: would other tasks like these agree? It flips the sign of each task's difference,
--   and needs 6 tasks to fall below 0.05.
-- these_tasks_low, these_tasks_high: a 95% interval of ranked_difference for further rounds. It is
--   ± t(sum of each side's fewest rounds - 2) * sqrt(sum of variance / n over both sides) / tasks.
-- further_tasks_low, further_tasks_high: one for further tasks, by a studentised bootstrap. Its tails
--   are 1.25% each, since in simulations tails of 2.5% covered too little.
--
-- These are a paired t-test over the tasks' means of normalised improvement, which finds far less:
-- difference: the mean of agent - other. ci_low, ci_high: its 95% interval for further tasks.
-- p, p_holm: of that test. significant: p_holm is below 0.05.
-- tasks: the common ones; wins, losses: those on which agent is ahead, and behind.
-- left_out: the runs of the two entries that have no result which counts; `entries` says why.
--
-- In a terminal: agent, model, other, other_model, tasks, ranked_difference, probability_better,
--   p_these_tasks_holm, p_further_tasks
-- In a paper: agent, model, other, other_model, tasks, ranked_difference:3, probability_better:2,
--   these_tasks_low:3, these_tasks_high:3, p_these_tasks, p_these_tasks_holm, p_further_tasks
WITH cells AS MATERIALIZED (
    SELECT
        board, profile, feedback, ranked_by, entry_id, entry, model, task,
        coalesce(getvariable('against') IN (agent, entry), false) AS reference,
        avg(improvement ORDER BY improvement) AS mean,
        list(ranking_figure ORDER BY ranking_figure) FILTER (ranking_figure IS NOT NULL) AS figures,
        count(improvement) - count(ranking_figure) AS unconfirmed,
        count(*) - count(improvement) AS uncounted,
        list(DISTINCT budget ORDER BY budget) FILTER (used AND budget IS NOT NULL) AS budgets,
        min(draws) FILTER (used) AS first_draws, max(draws) FILTER (used) AS last_draws
    FROM results
    GROUP BY ALL
),
entrants AS (
    SELECT
        board, profile, feedback, ranked_by, entry_id, entry, model, reference,
        sum(uncounted)::BIGINT AS left_out
    FROM cells
    GROUP BY ALL
),
by_task AS (
    SELECT
        a.entry_id AS a_id, b.entry_id AS b_id, task,
        a.mean - b.mean AS gap,
        a.figures AS own, b.figures AS others,
        list_avg(own) - list_avg(others) AS ranked_gap,
        list_var_samp(own) / len(own) + list_var_samp(others) / len(others) AS variance,
        -- Rounded, so that rounding error wins nothing.
        list_avg(list_transform(own, lambda x: list_avg(list_transform(
            others, lambda y: (1 + sign(round(x - y, 12))) / 2
        )))) AS better,
        a.unconfirmed + b.unconfirmed AS unconfirmed,
        a.budgets <> b.budgets AS budgets_differ,
        least(a.first_draws, b.first_draws) < greatest(a.last_draws, b.last_draws) AS mixed_draws
    FROM cells AS a
    JOIN cells AS b USING (board, task)
    WHERE a.entry_id <> b.entry_id AND gap IS NOT NULL
),
differences AS (
    SELECT
        a_id, b_id,
        count(*) AS tasks,
        round(avg(gap), 14) AS difference,
        stddev_samp(gap) / sqrt(count(*)) AS sem,
        count(*) FILTER (gap > 1e-12) AS wins,
        count(*) FILTER (gap < -1e-12) AS losses,
        round(avg(ranked_gap), 14) + 0 AS ranked_difference,
        round(avg(better), 14) AS probability_better,
        list(own ORDER BY task) FILTER (ranked_gap IS NOT NULL) AS own,
        list(others ORDER BY task) FILTER (ranked_gap IS NOT NULL) AS others,
        list(ranked_gap ORDER BY task) FILTER (ranked_gap IS NOT NULL) AS gaps,
        sqrt(sum(variance)) / len(gaps) AS error,
        if(count(variance) = len(gaps), min(len(by_task.own)) + min(len(by_task.others)) - 2, NULL)
            AS df,
        sum(unconfirmed) AS unconfirmed,
        bool_or(budgets_differ) AS budgets_differ,
        bool_or(mixed_draws) AS mixed_draws
    FROM by_task
    GROUP BY a_id, b_id
),
tests AS MATERIALIZED (
    SELECT
        a.board, a.entry AS agent, a.model, b.entry AS other, b.model AS other_model,
        coalesce(tasks, 0) AS tasks, wins, losses, difference, sem,
        if(sem > 1e-12, difference / sem, NULL) AS t,
        2 * student_t_tail(abs(t), tasks - 1) AS p,
        if(t IS NULL, NULL, student_t_quantile(0.975, tasks - 1) * sem) AS margin,
        a.profile, a.feedback, a.ranked_by, ranked_difference, probability_better, unconfirmed,
        a.left_out + b.left_out AS left_out, budgets_differ, mixed_draws,
        difference_test(own, others) AS these,
        if(len(gaps) > 1, sign_flip_test(gaps), NULL) AS further,
        if(error > 1e-12, student_t_quantile(0.975, df) * error, NULL) AS these_margin,
        difference_interval(gaps) AS further_ci
    FROM entrants AS a
    JOIN entrants AS b ON a.board = b.board AND a.entry_id <> b.entry_id
    LEFT JOIN differences ON (a_id, b_id) = (a.entry_id, b.entry_id)
    WHERE (b.reference OR getvariable('against') IS NULL) AND (
        a.reference <> b.reference
        OR (coalesce(ranked_difference, difference, 0), b.entry_id) > (0, a.entry_id)
    )
)
SELECT
    agent, model, other, other_model, tasks, wins, losses, difference, sem,
    difference - margin AS ci_low, difference + margin AS ci_high, t, p,
    holm(p, list(p) OVER family) AS p_holm,
    p_holm < 0.05 AS significant,
    reasons(
        '; ',
        [
            CASE
                WHEN tasks < 2 THEN 'fewer than 2 common tasks'
                WHEN t IS NULL THEN 'the difference is the same on every task'
                WHEN these[2] >= 0.05 THEN 'too few runs differ to reach p < 0.05'
                WHEN further[2] >= 0.05 THEN 'too few tasks differ to reach p < 0.05 on further tasks'
            END,
            counted_as(unconfirmed, 'run', 'left out of the tests until `fmlbench confirm --all`'),
            counted_as(if(tasks > 0, left_out, 0), 'run', 'left out (see `fmlbench query entries`)'),
            if(budgets_differ, 'budgets differ: compare at one with --at-step', NULL),
            if(mixed_draws, 'the runs mix draws: choose one with --draw', NULL)
        ]
    ) AS note,
    profile, feedback,
    ranked_by, ranked_difference, probability_better,
    these[1] AS p_these_tasks, holm(these[1], list(these[1]) OVER family) AS p_these_tasks_holm,
    further[1] AS p_further_tasks,
    holm(further[1], list(further[1]) OVER family) AS p_further_tasks_holm,
    ranked_difference - these_margin AS these_tasks_low,
    ranked_difference + these_margin AS these_tasks_high,
    further_ci[1] AS further_tasks_low, further_ci[2] AS further_tasks_high,
    left_out
FROM tests
WINDOW family AS (PARTITION BY board)
ORDER BY board, p_these_tasks, p, agent, model, other, other_model
