-- Agents ranked by their confirmed improvement, or else by the paper's, with error bars.
--
-- There is one ranking for each profile and feedback mode, on that board's tasks (see `entries`).
-- An entry that lacks one of them stands below, unranked, with its figures on those that it has.
-- agent: the entry's label. ranked_by: the column that rank follows (see `results`).
-- mean_improvement: the mean over tasks of the mean over rounds of normalized_improvement.
-- confirmed_improvement: the same of the signed gain on fresh seeds. NULL unless each run has one.
-- ci_low, ci_high, and confirmed_ci_*: 95% intervals for the mean that further rounds on these same
--   tasks would reach: mean ± t(rounds - 1) * sqrt(sum over tasks of variance / n) / tasks.
-- tasks_ci_low, tasks_ci_high: a studentised bootstrap interval of mean_improvement for further
--   tasks like these, or Student's t interval for few tasks. It and ci_* stop at 0 and 1.
-- sem_rounds: the sample SD of the seeds' means / sqrt(seeds), of the seeds that cover each task.
--   Without two such seeds, it is the standard error of ci_low and ci_high.
-- sem_tasks: the sample SD of the tasks' means / sqrt(tasks).
-- win_rate: the share of strict wins in normalized_improvement, against each other ranked entry on
--   each task. Runs meet by seed and draw; two entries that share none meet in all pairs of runs.
-- tasks, runs: what the figures rest on. rounds: the fewest on a task. budget: that of those runs.
-- agent_failed: the runs that failed by the agent's fault, and count at their best step so far.
-- left_out: the entry's other runs, each with its reason in `entries`. Among them are those that are
--   excluded, repeated, running and stopped. missing: its planned runs that never began (see `plan`).
-- tasks_expected: those that any entry tried or a sweep planned. missing_tasks: those of them that
--   this entry has no result on. mean_missing_as_zero: the mean over all, with 0 for each missing.
-- tasks_scored: those that it has a result on. tasks_running: those that still wait for one.
-- tasks_no_valid_step: those on which no run took a valid step; they count as 0.
--   tasks_failed: these, and those whose runs all stopped before their end.
-- marks: why to take the entry with care. note: what is left out, and why a figure is NULL.
--
-- In a terminal: rank, agent, model, confirmed_improvement, confirmed_ci_low, confirmed_ci_high,
--   mean_improvement, ci_low, ci_high, tasks, runs, budget, marks
-- In a paper: rank, agent, model, confirmed_improvement:3, confirmed_ci_low:3, confirmed_ci_high:3,
--   mean_improvement:3, sem_rounds:3, sem_tasks:3, ci_low:3, ci_high:3, win_rate:3, tasks, runs,
--   budget, missing_tasks, marks
SELECT
    CASE WHEN ranked THEN rank() OVER (
        PARTITION BY board, ranked
        ORDER BY round(
            if(ranked_by = 'mean_improvement', mean_improvement, confirmed_improvement), 12
        ) DESC
    ) END AS rank,
    entry AS agent, model, mean_improvement, sem_rounds, sem_tasks,
    clamped(mean_improvement - margin, 0, ceiling) AS ci_low,
    clamped(mean_improvement + margin, 0, ceiling) AS ci_high,
    clamped(tasks_ci[1], 0, ceiling) AS tasks_ci_low,
    clamped(tasks_ci[2], 0, ceiling) AS tasks_ci_high,
    win_rate,
    coalesce(tasks, 0) AS tasks, coalesce(rounds, 0) AS rounds, coalesce(runs, 0) AS runs,
    all_runs - coalesce(runs, 0) AS left_out,
    len(expected) AS tasks_expected,
    coalesce(tasks_scored, 0) AS tasks_scored, coalesce(tasks_failed, 0) AS tasks_failed,
    reasons(', ', list_filter(expected, lambda task: task NOT IN coalesce(scored, [])))
        AS missing_tasks,
    coalesce(total, 0) / nullif(tasks_expected, 0) AS mean_missing_as_zero,
    reasons(
        ', ',
        [
            if(NOT ranked OR uneven OR running + stopped + missing > 0, 'incomplete', NULL),
            if(agent_failed > 0, 'agent failed', NULL),
            if(failed_on_seeds, 'failed on fresh seeds', NULL),
            if(excluded > 0, 'runs excluded', NULL),
            if(merged, 'merged', NULL),
            if(forked, 'forked', NULL),
            if(rescored, 'rescored', NULL),
            if(other_budgets, 'budgets differ', NULL),
            if(other_draws, 'draws differ', NULL),
            if(several_draws, 'draws pooled', NULL),
            if(other_cpus, 'CPUs differ', NULL),
            if(other_starts, 'warm and cold starts', NULL),
            if(gpu_unused, 'GPU unused', NULL),
            if(self_reported, 'self-reported', NULL),
            if(unsandboxed, 'unsandboxed', NULL),
            if(in_process, 'not isolated', NULL),
            if(networked, 'open network', NULL),
            if(feedback = 'test', 'test feedback', NULL),
            if(imported, 'imported', NULL)
        ]
    ) AS marks,
    reasons(
        '; ',
        [
            CASE
                WHEN coalesce(tasks_scored, 0) = 0 THEN 'no finished run with a result'
                WHEN NOT has_tasks THEN 'the entries share no task: narrow with --agent or --task'
                WHEN NOT has_ranks THEN 'no entry has every task of the board yet: narrow with --task'
                WHEN NOT ranked THEN 'not ranked, as it lacks a task of the board'
                WHEN rounds < 2 THEN 'fewer than 2 full rounds'
                WHEN margin IS NULL THEN 'the rounds do not differ'
            END,
            CASE
                WHEN NOT ranked THEN NULL
                WHEN tasks = 1 THEN 'one task'
                WHEN tasks_ci IS NULL THEN 'the tasks do not differ'
            END,
            if(ranked AND win_rate IS NULL, 'no rival', NULL),
            if(
                has_confirmed AND ranked_by = 'mean_improvement',
                'ranked by mean_improvement, which includes luck', NULL
            ),
            if(has_confirmed, counted_as(unconfirmed, 'run', 'not confirmed'), NULL)
                || ': see `fmlbench confirm --all`',
            if(has_confirmed, counted_as(unconfirmed_at_budget, 'run', 'not confirmed'), NULL)
                || ' at this budget: see `fmlbench confirm RUN --step N`',
            counted_as(agent_failed, 'run', 'failed and counted at the best step so far'),
            counted_as(tasks_no_valid_step, 'task', 'without a valid step'),
            'left out: ' || reasons(', ', [
                counted_as(excluded, 'run', 'excluded'),
                counted_as(repeated, 'run', 'repeated'),
                counted_as(running, 'run', 'still running'),
                counted_as(stopped, 'run', 'stopped')
            ]) || ' (see `fmlbench query entries`)',
            counted_as(missing, 'planned run', 'missing (see `fmlbench query plan`)'),
            if(other_version, 'runs on another version of a task are left out', NULL),
            if(untested, 'a step that is selected at this budget was never tested', NULL),
            if(mixed, 'its runs used different revisions of the proposer', NULL),
            if(other_budgets, 'budgets differ: compare at one with --at-step', NULL),
            if(other_draws OR several_draws, 'its board mixes draws: choose one with --draw', NULL),
            if(cut, 'shown at a smaller budget than the agent may have planned for', NULL),
            'too few entries have the newer version of ' || newer,
            if(has_tasks, 'tasks that are not on the board: ' || reasons(', ', off_board), NULL),
            'planned and not begun: ' || reasons(', ', not_started)
        ]
    ) AS note,
    profile, feedback,
    confirmed_improvement,
    confirmed_improvement - confirmed_margin AS confirmed_ci_low,
    confirmed_improvement + confirmed_margin AS confirmed_ci_high,
    ranked_by, budget, agent_failed, excluded, repeated, running, stopped, missing,
    coalesce(tasks_running, 0) AS tasks_running,
    coalesce(tasks_no_valid_step, 0) AS tasks_no_valid_step
FROM coverage
LEFT JOIN standings USING (entry_id)
ORDER BY board, rank, tasks DESC, mean_improvement DESC, entry, model
