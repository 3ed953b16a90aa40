-- Each entry's improvement by step and by dollar.
--
-- Each figure is the mean over the board's tasks of the mean over rounds, for the runs that the
-- leaderboard counts. A run that has ended keeps its last figures. An unknown figure of one run
-- makes the mean NULL.
-- improvement: the leaderboard's mean_improvement, had the runs ended after this step. Some tasks
--   test only the step that is selected in the end, so it may be NULL before that.
-- val_improvement: the best gain on validation so far (see `best_so_far`).
-- cost_usd, total_tokens: what one run has spent on the steps so far. Usage that belongs to no step
--   counts from the start.
-- runs_going: how many runs took this step.
-- An agent may have planned for its whole budget, and might have done better with a smaller one.
--
-- In a terminal: agent, model, step, improvement, val_improvement, cost_usd, runs_going
-- In a paper: agent, model, step, improvement:3, val_improvement:3, cost_usd:2
WITH counted AS MATERIALIZED (
    SELECT
        run_id, entry_id, entry, r.model, r.profile, r.feedback, goal, baseline_test,
        r.improvement AS final_improvement, whole_cost_usd AS final_cost, whole_tokens AS final_tokens,
        metric_span(metric_best, metric_worst, worst_is_baseline, baseline_test) AS span,
        1 / count(*) OVER (PARTITION BY entry_id, r.task)
            / count(DISTINCT r.task) OVER (PARTITION BY entry_id) AS weight
    FROM results AS r
    JOIN runs USING (run_id)
    JOIN cost USING (run_id)
    WHERE on_board AND r.improvement IS NOT NULL
),
grid AS (
    SELECT run_id, last_step, unnest(range(longest + 1)) AS step
    FROM (
        SELECT run_id, last_step, max(last_step) OVER (PARTITION BY entry_id) AS longest
        FROM (SELECT run_id, max(step) AS last_step FROM steps_and_baselines GROUP BY run_id)
        JOIN counted USING (run_id)
    )
),
spending AS (
    SELECT
        run_id, coalesce(step, 0) AS step,
        sum(cost_usd) AS usd, sum(input_tokens + output_tokens) AS tokens
    FROM all_llm_calls
    GROUP BY ALL
),
so_far AS (
    SELECT
        run_id, step, last_step,
        arg_min({'step': step, 'test': test_score}, step_order(step, val_score, goal))
            FILTER (valid) OVER earlier AS selected,
        last(b.improvement IGNORE NULLS) OVER earlier AS val_improvement,
        sum(coalesce(usd, 0)) OVER earlier AS usd,
        sum(coalesce(tokens, 0)) OVER earlier AS tokens
    FROM grid
    JOIN counted USING (run_id)
    LEFT JOIN steps USING (run_id, step)
    LEFT JOIN best_so_far AS b USING (run_id, step)
    LEFT JOIN spending USING (run_id, step)
    WINDOW earlier AS (PARTITION BY run_id ORDER BY step)
),
figures AS (
    SELECT
        *,
        step >= last_step AS has_ended,
        CASE
            WHEN has_ended THEN final_improvement
            WHEN selected IS NULL THEN 0
            ELSE clamped(goal_sign(goal) * (selected.test - baseline_test) / span, 0, NULL)
        END AS improvement
    FROM so_far
    JOIN counted USING (run_id)
)
SELECT
    entry AS agent, model, step,
    known_sum(weight * improvement) AS improvement,
    known_sum(weight * val_improvement) AS val_improvement,
    known_sum(weight * if(has_ended OR final_cost IS NULL, final_cost, usd)) AS cost_usd,
    known_sum(weight * if(has_ended OR final_tokens IS NULL, final_tokens, tokens)) AS total_tokens,
    count(*) FILTER (step <= last_step) AS runs_going,
    profile, feedback
FROM figures
GROUP BY entry_id, entry, model, step, profile, feedback
ORDER BY entry_id, step
