-- What each parameter that varies within an agent and model does to improvement and to diversity.
--
-- Runs are compared only within a group that shares the task, the other parameters, the code, the
-- budget and the draws. A parameter is assigned and not observed, so its effect is a cause.
-- from_value, to_value: a parameter whose values are all numbers has one row, for the trend from the
--   lowest to the highest. Any other has a row for each pair of values; `default` means not given.
-- effect: the change from from_value to to_value in the figure named by ranked_by (see `results`),
--   by least squares within groups on the order of the values. effect_low and effect_high bound a
--   95% interval (HC3).
-- p: two-sided, from shuffling the values within groups. p_holm: adjusted across the rows of one
--   profile and feedback mode.
-- means: the figure at each value, net of the groups. A peak in the middle shows here, and not in
--   the trend.
-- diversity_effect, diversity_low, diversity_high, diversity_p, diversity_p_holm: the same for
--   `diversity`. They are NULL where the runs have no code, or no embedder can be loaded.
-- runs, tasks: those in groups with more than one value.
--
-- In a terminal: agent, model, parameter, from_value, to_value, effect, p_holm, diversity_effect,
--   diversity_p_holm, runs
-- In a paper: agent, model, parameter, from_value, to_value, runs, effect:3, effect_low:3,
--   effect_high:3, p_holm, diversity_effect:3, diversity_p_holm
WITH scored AS MATERIALIZED (
    SELECT
        run_id, r.board, r.profile, r.feedback, r.ranked_by, r.agent, r.model, r.task,
        r.ranking_figure AS figure,
        coalesce(try_cast(r.params AS MAP(VARCHAR, JSON)), MAP {}) AS settings,
        to_json((r.task, e.code, steps_assigned, max_seconds, max_tokens, max_cost_usd, r.draws))
            AS setting
    FROM results AS r
    JOIN entries AS e USING (run_id)
    JOIN runs USING (run_id)
    WHERE r.ranking_figure IS NOT NULL
),
given AS (
    SELECT DISTINCT board, agent, model, unnest(map_keys(settings)) AS parameter FROM scored
),
assigned AS MATERIALIZED (
    SELECT
        s.* EXCLUDE (settings, setting), parameter,
        dense_rank() OVER (ORDER BY s.board, s.agent, s.model, parameter) AS parameter_id,
        if(parameter IN map_keys(settings), coalesce(settings[parameter] ->> '$', 'null'), 'default')
            AS value,
        if(
            json_type(settings[parameter]) IN ('BIGINT', 'UBIGINT', 'DOUBLE'),
            try_cast(value AS DOUBLE), NULL
        ) AS number,
        setting || to_json(list_sort(
            list_filter(map_entries(settings), lambda each: each.key <> parameter)
        )) AS alike
    FROM scored AS s
    JOIN given AS g ON (s.board, s.agent, s.model) IS NOT DISTINCT FROM (g.board, g.agent, g.model)
),
parameters AS (
    SELECT parameter_id, board, profile, feedback, ranked_by, agent, model, parameter
    FROM assigned
    GROUP BY ALL
    HAVING count(DISTINCT value) > 1
),
comparable AS MATERIALIZED (
    FROM assigned QUALIFY count(DISTINCT value) OVER (PARTITION BY parameter_id, alike) > 1
),
levels AS (
    SELECT
        parameter_id, value, number,
        bool_and(number IS NOT NULL) OVER (PARTITION BY parameter_id) AS numeric,
        dense_rank() OVER (
            PARTITION BY parameter_id ORDER BY value <> 'default', number, if(number IS NULL, value, '')
        ) AS place
    FROM (SELECT DISTINCT parameter_id, value, number FROM comparable)
),
-- Each row of the result is a contrast. In it, x runs from 0 at from_value to 1 at to_value.
contrasts AS (
    SELECT parameter_id, 1 AS low, max(place) AS high, true AS trend
    FROM levels
    WHERE numeric
    GROUP BY parameter_id
    HAVING high > 1
    UNION
    SELECT parameter_id, a.place, b.place, false
    FROM levels AS a
    JOIN levels AS b USING (parameter_id)
    WHERE NOT a.numeric AND a.place < b.place
),
contrasted AS MATERIALIZED (
    SELECT
        parameter_id, low, high, place, value, task, alike, figure, diversity, embedder,
        (place - low) / (high - low) AS x
    FROM comparable
    JOIN levels USING (parameter_id, value)
    JOIN contrasts USING (parameter_id)
    LEFT JOIN (
        SELECT run_id, diversity, embedder FROM diversity WHERE embedder_loads('')
    ) USING (run_id)
    WHERE trend OR place IN (low, high)
    QUALIFY count(DISTINCT place) OVER (PARTITION BY parameter_id, low, high, alike) > 1
),
deviations AS (
    SELECT
        *,
        x - avg(x) OVER same_group AS dx,
        y - avg(y) OVER same_group AS dy,
        dy + avg(y) OVER (PARTITION BY parameter_id, low, high, outcome) AS net
    FROM contrasted UNPIVOT (y FOR outcome IN (figure, diversity))
    WINDOW same_group AS (PARTITION BY parameter_id, low, high, outcome, alike)
),
fits AS MATERIALIZED (
    SELECT
        parameter_id, low, high, outcome,
        count(*) AS runs, count(DISTINCT task) AS tasks, any_value(embedder) AS embedder,
        if(max(abs(dx)) > 1e-9, round(sum(dx * dy) / sum(dx * dx), 14) + 0, NULL) AS effect,
        slope_within_groups(
            list(x ORDER BY alike, x, y), list(y ORDER BY alike, x, y), list(alike ORDER BY alike, x, y)
        ) AS fit,
        -- Where the outcome never varies, every shuffle is as extreme as the one observed.
        coalesce(shuffled(x, y, alike), if(effect IS NULL, NULL, [1, 1])) AS test
    FROM deviations
    GROUP BY parameter_id, low, high, outcome
),
by_value AS (
    SELECT
        parameter_id, low, high,
        arg_min(value, place) AS from_value, arg_max(value, place) AS to_value,
        string_agg(value || ': ' || printf('%.3g', mean), ', ' ORDER BY place) AS means
    FROM (
        SELECT parameter_id, low, high, place, min(value) AS value, round(avg(net), 12) + 0 AS mean
        FROM deviations
        WHERE outcome = 'figure'
        GROUP BY ALL
    )
    GROUP BY ALL
)
SELECT
    agent, model, parameter, from_value, to_value,
    coalesce(f.runs, 0) AS runs, coalesce(f.tasks, 0) AS tasks,
    f.effect, f.fit[2] AS effect_low, f.fit[3] AS effect_high,
    f.test[1] AS p, holm(f.test[1], list(f.test[1]) OVER family) AS p_holm,
    means,
    d.effect AS diversity_effect, d.fit[2] AS diversity_low, d.fit[3] AS diversity_high,
    d.test[1] AS diversity_p, holm(d.test[1], list(d.test[1]) OVER family) AS diversity_p_holm,
    ranked_by,
    if(
        f.effect IS NULL,
        'it varies only together with the task, another parameter, the code, the budget or the draw',
        reasons(
            '; ',
            [
                CASE
                    WHEN f.test[2] >= 0.05 THEN 'too few runs differ to reach p < 0.05'
                    WHEN f.fit IS NULL THEN 'too few runs for an interval'
                END,
                CASE
                    WHEN f.embedder IS NULL THEN 'no diversity: no embedder could be loaded'
                    WHEN d.effect IS NULL THEN 'no diversity: too few runs have code'
                END
            ]
        )
    ) AS note,
    profile, feedback, d.embedder
FROM parameters
LEFT JOIN by_value USING (parameter_id)
LEFT JOIN (FROM fits WHERE outcome = 'figure') AS f USING (parameter_id, low, high)
LEFT JOIN (FROM fits WHERE outcome = 'diversity') AS d USING (parameter_id, low, high)
WINDOW family AS (PARTITION BY board)
ORDER BY parameter_id, low, high
