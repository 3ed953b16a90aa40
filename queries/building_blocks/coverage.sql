-- What each entry has, lacks and should be read with. `leaderboard` explains the columns.
WITH all_runs AS MATERIALIZED (
    SELECT
        results.*, network, cut, started_at, forked_from, rescored_from,
        (runs.hardware ->> 'gpu_problem') IS NOT NULL AS has_gpu_problem,
        on_board AND improvement IS NOT NULL AND confirmed IS NULL AS lacks_confirmation
    FROM results
    JOIN runs USING (run_id)
),
planned AS MATERIALIZED (
    SELECT (profile, feedback) AS setting, entry, model, task, state FROM plan
),
cells AS MATERIALIZED (
    SELECT
        entry_id, board, task, ranked, on_board,
        avg(improvement) AS mean,
        bool_or(state = 'running') AS running,
        bool_or(state = 'stopped' AND NOT other_version) AS stopped,
        bool_or(has_valid_step) FILTER (improvement IS NOT NULL) AS has_valid_step,
        list(DISTINCT budget ORDER BY budget) FILTER (improvement + len(budget) IS NOT NULL) AS budgets,
        list(DISTINCT draws ORDER BY draws) FILTER (improvement + len(draws) IS NOT NULL) AS draws
    FROM all_runs
    WHERE state <> 'excluded'
    GROUP BY ALL
),
by_task AS (
    SELECT
        entry_id,
        count(mean) AS tasks_scored,
        count(*) FILTER (NOT running AND coalesce(NOT has_valid_step, stopped)) AS tasks_failed,
        count(*) FILTER (NOT has_valid_step) AS tasks_no_valid_step,
        count(*) FILTER (running AND mean IS NULL) AS tasks_running,
        sum(mean) AS total,
        list(task) FILTER (mean IS NOT NULL) AS scored,
        bool_or(other_budgets) AS other_budgets,
        bool_or(other_draws) AS other_draws,
        bool_or(on_board AND len(draws) > 1) AS several_draws
    FROM (
        SELECT
            *,
            ranked AND on_board AND budgets IS NOT NULL
                AND count(DISTINCT budgets) FILTER (ranked) OVER same_task > 1
                AS other_budgets,
            -- Against the ranked entries, so that a trial on another draw marks only itself.
            on_board AND (
                draws <> min(draws) FILTER (ranked) OVER same_task
                OR draws <> max(draws) FILTER (ranked) OVER same_task
            ) AS other_draws
        FROM cells
        WINDOW same_task AS (PARTITION BY board, task)
    )
    GROUP BY entry_id
),
-- Like draws, a stage with a budget of CPU time is set against the ranked entries' runs of it.
timed AS (
    SELECT entry_id, bool_or(other_cpus) AS other_cpus, bool_or(other_starts) AS other_starts
    FROM (
        SELECT
            entry_id,
            cpu <> min(cpu) FILTER (ranked) OVER same_stage
                OR cpu <> max(cpu) FILTER (ranked) OVER same_stage AS other_cpus,
            warm <> min(warm) FILTER (ranked) OVER same_stage
                OR warm <> max(warm) FILTER (ranked) OVER same_stage AS other_starts
        FROM all_runs
        JOIN timed_stages USING (run_id)
        WHERE on_board AND improvement IS NOT NULL
        WINDOW same_stage AS (PARTITION BY board, task, command)
    )
    GROUP BY entry_id
),
versions AS (
    SELECT board, task, task_version, other_version, min(started_at) AS since
    FROM all_runs
    WHERE state IN ('finished', 'agent failed')
    GROUP BY ALL
),
newer_versions AS (
    SELECT board, string_agg(task || ' ' || new.task_version, ', ' ORDER BY task, new.since) AS newer
    FROM versions AS new
    JOIN versions AS shown USING (board, task)
    WHERE new.other_version AND NOT shown.other_version AND new.since > shown.since
    GROUP BY board
),
boards AS (
    SELECT
        board, (profile, feedback) AS setting,
        list(DISTINCT task) FILTER (state <> 'excluded') AS tried,
        list(DISTINCT task ORDER BY task) FILTER (improvement IS NOT NULL AND NOT on_board) AS off_board,
        list(DISTINCT (entry, model)) AS started,
        bool_or(on_board) AS has_tasks,
        bool_or(ranked) AS has_ranks,
        bool_or(confirmed IS NOT NULL) AS has_confirmed
    FROM all_runs
    GROUP BY ALL
),
plans AS (
    SELECT
        board,
        list(DISTINCT task) AS planned_tasks,
        list(DISTINCT concat_ws(' with ', entry, model) ORDER BY concat_ws(' with ', entry, model))
            FILTER ((entry, model) NOT IN started) AS not_started
    FROM planned
    JOIN boards USING (setting)
    GROUP BY board
),
entrants AS (
    SELECT
        board, profile, feedback, entry_id, entry, model, ranked, ranked_by,
        count(*) AS all_runs,
        count(*) FILTER (state = 'excluded') AS excluded,
        count(*) FILTER (state = 'repeated') AS repeated,
        count(*) FILTER (state = 'running') AS running,
        count(*) FILTER (state = 'stopped') AS stopped,
        count(*) FILTER (state = 'agent failed' AND used) AS agent_failed,
        count(*) FILTER (lacks_confirmation AND NOT cut) AS unconfirmed,
        count(*) FILTER (lacks_confirmation AND cut) AS unconfirmed_at_budget,
        string_agg(DISTINCT budget, ' / ' ORDER BY budget) FILTER (used) AS budget,
        if(max(improvement) <= 1, 1, NULL) AS ceiling,
        bool_or(other_version AND state <> 'excluded') AS other_version,
        bool_or(cut AND used) AS cut,
        bool_or(cut AND used AND improvement IS NULL) AS untested,
        bool_or(seeds_failed > 0 AND used) AS failed_on_seeds,
        count(DISTINCT code) FILTER (used AND pooled) > 1 AS merged,
        min(proposer_revision) FILTER (used) < max(proposer_revision) FILTER (used) AS mixed,
        bool_or(has_gpu_problem AND used) AS gpu_unused,
        bool_or(scoring = 'self_reported') FILTER (state <> 'excluded') AS self_reported,
        bool_or(sandbox = 'none') FILTER (state <> 'excluded') AS unsandboxed,
        bool_or(agent_isolation = 'in_process') FILTER (state <> 'excluded') AS in_process,
        bool_or(network = 'open') FILTER (state <> 'excluded') AS networked,
        bool_or(forked_from IS NOT NULL) AS forked,
        bool_or(rescored_from IS NOT NULL AND used) AS rescored,
        bool_or(origin <> 'native') FILTER (state <> 'excluded') AS imported
    FROM all_runs
    GROUP BY board, profile, feedback, entry_id, entry, model, ranked, ranked_by
)
SELECT
    e.*, t.* EXCLUDE (entry_id), newer, off_board, has_tasks, has_ranks, has_confirmed, not_started,
    list_sort(list_distinct(tried || coalesce(planned_tasks, []))) AS expected,
    (
        SELECT count(*) FROM planned AS p
        WHERE (p.setting, p.entry, p.model, p.state)
            IS NOT DISTINCT FROM (b.setting, e.entry, e.model, 'missing')
    ) AS missing,
    other_cpus, other_starts
FROM entrants AS e
JOIN boards AS b USING (board)
LEFT JOIN by_task AS t USING (entry_id)
LEFT JOIN timed USING (entry_id)
LEFT JOIN newer_versions USING (board)
LEFT JOIN plans USING (board)
