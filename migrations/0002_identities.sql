-- Format 2 adds what identifies an agent (its revisions, and the source of a user's own),
-- confirmations, draws, the plans of sweeps, a user's decisions about runs, and runs that are made
-- from others. It also names the rules that choose a step.

ALTER TABLE journal_log ADD COLUMN agent_revision BIGINT;
ALTER TABLE journal_log ADD COLUMN proposer_revision BIGINT;
ALTER TABLE journal_log ADD COLUMN agent_bytes_hash VARCHAR;
ALTER TABLE journal_log ADD COLUMN format_1_agent_hash VARCHAR;
ALTER TABLE journal_log ADD COLUMN sha256 VARCHAR;
ALTER TABLE journal_log ADD COLUMN source_text VARCHAR;
ALTER TABLE journal_log ADD COLUMN network VARCHAR;
ALTER TABLE journal_log ADD COLUMN label VARCHAR;
ALTER TABLE journal_log ADD COLUMN confirm_seeds BIGINT;
ALTER TABLE journal_log ADD COLUMN baseline_val_score DOUBLE;
ALTER TABLE journal_log ADD COLUMN baseline_test_score DOUBLE;
ALTER TABLE journal_log ADD COLUMN excluded BOOLEAN;
ALTER TABLE journal_log ADD COLUMN merged BOOLEAN;
ALTER TABLE journal_log ADD COLUMN warm BOOLEAN;
ALTER TABLE journal_log ADD COLUMN draw BIGINT;
ALTER TABLE journal_log ADD COLUMN secret_id VARCHAR;
ALTER TABLE journal_log ADD COLUMN fresh_draws_key VARCHAR;
ALTER TABLE journal_log ADD COLUMN inherited BOOLEAN;
ALTER TABLE journal_log ADD COLUMN extended_from VARCHAR;
ALTER TABLE journal_log ADD COLUMN forked_from VARCHAR;
ALTER TABLE journal_log ADD COLUMN forked_at BIGINT;
ALTER TABLE journal_log ADD COLUMN forked_agent VARCHAR;
ALTER TABLE journal_log ADD COLUMN rescored_from VARCHAR;

CREATE OR REPLACE VIEW steps_and_baselines WITH (DEFER_BINDING) AS
SELECT
    run_id, step, started.parent_step, started.idea, ended.status, ended.status = 'ok' AS valid,
    ended.val_score, coalesce(ended.test_score, tested.test_score) AS test_score, ended.code_hash,
    ended.seconds, ended.reason, ended.unchanged, ended.feedback_text AS output,
    known_time(ended.ts) AS ended_at, coalesce(ended.inherited, false) AS inherited
FROM (FROM log WHERE type = 'step_ended') AS ended
JOIN (FROM log WHERE type = 'step_started') AS started USING (run_id, step, attempt)
LEFT JOIN (
    SELECT run_id, step, arg_min(test_score, seq) AS test_score
    FROM log WHERE type = 'step_tested' GROUP BY ALL
) AS tested USING (run_id, step);

-- Each run as its own log has it.
CREATE VIEW logged_runs WITH (DEFER_BINDING) AS
WITH latest AS (
    SELECT
        run_id,
        max(elapsed) AS seconds,
        any_value(val_score) FILTER (type = 'step_ended' AND step = 0) AS baseline_val,
        any_value(test_score) FILTER (type = 'step_ended' AND step = 0) AS baseline_test,
        bool_or(sandbox = 'none') AS ever_unconfined,
        bool_or(network = 'open') AS ever_open,
        max(seq) AS seq
    FROM log
    GROUP BY run_id
)
SELECT
    run_id, s.study, s.task, s.task_version, s.profile, s.agent, s.agent_hash,
    s.params::JSON AS params, s.model, s.round, s.seed,
    coalesce(
        ended.status, if(run_id IN (FROM live_runs), 'running', 'interrupted')
    ) AS status,
    ended.stop_reason, s.steps_assigned, s.metric, s.goal, baseline_val, baseline_test,
    s.scoring, if(ever_unconfined, 'none', s.sandbox) AS sandbox, s.agent_isolation, s.feedback,
    s.origin, known_time(s.ts) AS started_at, known_time(ended.ts) AS ended_at,
    if(s.origin = 'native', latest.seconds, nullif(latest.seconds, 0)) AS seconds,
    s.metric_best, s.metric_worst, s.worst_is_baseline,
    s.max_seconds, s.max_tokens, s.max_cost_usd, ended.error, s.hardware::JSON AS hardware,
    s.agent_revision, s.proposer_revision, s.agent_bytes_hash, s.format_1_agent_hash,
    s.confirm_seeds, if(ever_open, 'open', s.network) AS network, s.draw, s.secret_id,
    s.extended_from, s.forked_from, s.forked_at, s.forked_agent, s.rescored_from
FROM (FROM log WHERE type = 'run_started') AS s
JOIN latest USING (run_id)
LEFT JOIN (SELECT run_id AS ended_id, * EXCLUDE (run_id) FROM log WHERE type = 'run_ended') AS ended
    ON ended_id = run_id AND ended.seq = latest.seq;

CREATE VIEW decisions WITH (DEFER_BINDING) AS
SELECT run_id AS log_id, seq, about_run AS run_id, excluded, reason, agent, merged, ts
FROM log
WHERE type IN ('run_excluded', 'run_renamed');

-- Whether a run has ended as the tables count one: it finished, or failed by its agent's fault.
CREATE MACRO has_result(status, stop_reason) AS
    status = 'finished' OR stop_reason IS NOT DISTINCT FROM 'agent_error';

CREATE OR REPLACE VIEW runs WITH (DEFER_BINDING) AS
WITH decided AS (
    SELECT
        run_id,
        arg_max({'excluded': excluded, 'why': reason}, (ts, log_id)) FILTER (excluded IS NOT NULL)
            AS exclusion,
        arg_max({'name': agent, 'merged': merged}, (ts, log_id)) FILTER (agent IS NOT NULL) AS naming
    FROM decisions
    GROUP BY run_id
),
extensions AS (
    SELECT
        extended_from AS run_id, arg_min(e.run_id, (started_at, e.run_id)) AS extended_by,
        bool_or(has_result(status, stop_reason)) AS superseded
    FROM logged_runs AS e
    LEFT JOIN decided USING (run_id)
    WHERE exclusion.excluded IS NOT TRUE
    GROUP BY extended_from
)
SELECT
    r.* REPLACE (coalesce(naming.name, r.agent) AS agent),
    r.agent AS logged_agent,
    coalesce(naming.merged, false) AS merged,
    coalesce(exclusion.excluded, false) AS excluded,
    if(exclusion.excluded, exclusion.why, NULL) AS excluded_why,
    false AS cut,
    extended_by,
    coalesce(superseded, false) AS superseded
FROM logged_runs AS r
LEFT JOIN decided USING (run_id)
LEFT JOIN extensions USING (run_id);

CREATE VIEW agent_files WITH (DEFER_BINDING) AS
SELECT run_id, attempt, path, sha256, source_text AS content FROM log WHERE type = 'agent_file';

CREATE OR REPLACE VIEW commands WITH (DEFER_BINDING) AS
SELECT
    run_id, step, stage, command, exit_code,
    coalesce(limit_hit IN ('timeout', 'cpu'), false) AS timed_out,
    seconds, cpu_seconds, max_rss_bytes, stdout, stderr, limit_hit, dropped_bytes, seq,
    coalesce(warm, false) AS warm, coalesce(inherited, false) AS inherited
FROM step_log
WHERE type = 'command_ran';

-- Each way in which a run has run a stage that has a budget of CPU time, and the first such step.
CREATE VIEW timed_stages WITH (DEFER_BINDING) AS
WITH stages AS (
    SELECT run_id, unnest(json_extract(try_cast(task_spec AS JSON), '$.stage[*]')) AS declared
    FROM log
    WHERE type = 'run_started'
),
timed AS (
    SELECT run_id, declared ->> 'run' AS command
    FROM stages
    WHERE (declared ->> 'cpu_seconds') IS NOT NULL
),
attempts AS (
    SELECT run_id, attempt, try_cast(hardware AS JSON) ->> 'cpu' AS cpu
    FROM log
    WHERE type IN ('run_started', 'run_resumed')
)
SELECT run_id, command, cpu, coalesce(warm, false) AS warm, min(step) AS step
FROM (FROM step_log WHERE type = 'command_ran')
SEMI JOIN timed USING (run_id, command)
JOIN attempts USING (run_id, attempt)
GROUP BY ALL;

-- The calls behind a run's steps, with those that it inherited.
CREATE VIEW all_llm_calls WITH (DEFER_BINDING) AS
SELECT
    run_id, step, model, input_tokens, cached_input_tokens, output_tokens, reasoning_tokens,
    cost_usd, request::JSON AS request, response, cache_write_tokens, seconds, reason, seq,
    label, result::JSON AS message, coalesce(inherited, false) AS inherited
FROM log
WHERE type = 'model_called';

-- Each call once, under the run that paid for it.
CREATE OR REPLACE VIEW llm_calls WITH (DEFER_BINDING) AS
SELECT * EXCLUDE (inherited) FROM all_llm_calls WHERE NOT inherited;

CREATE VIEW confirmations WITH (DEFER_BINDING) AS
SELECT
    run_id AS log_id, coalesce(about_run, run_id) AS run_id, step, confirm_seeds AS seeds, seed,
    status, reason, val_score, test_score, baseline_val_score AS baseline_val,
    baseline_test_score AS baseline_test, seconds, ts, draw
FROM log
WHERE type = 'step_confirmed';

CREATE OR REPLACE VIEW seed_scores WITH (DEFER_BINDING) AS
SELECT
    run_id AS log_id, about_run AS run_id, step, task, task_version, profile, seed, status,
    val_score, test_score, seconds, ts, draw, secret_id
FROM log
WHERE type = 'seed_measured';

CREATE VIEW planned_runs WITH (DEFER_BINDING) AS
SELECT
    run_id AS log_id, seq, study, task, task_version, profile, feedback, agent, agent_hash,
    params::JSON AS params, model, round, seed, steps_assigned, max_seconds, max_tokens,
    max_cost_usd, ts, draw, secret_id
FROM log
WHERE type = 'run_planned';

-- The length of a metric's range, by which gains are normalised. NULL if it is unknown or 0.
CREATE MACRO metric_span(best, worst, worst_is_baseline, baseline) AS
    nullif(abs(best - if(worst_is_baseline, baseline, worst)), 0);

-- A run's budgets in words; empty if it has none on record.
CREATE MACRO budget_text(steps, seconds, tokens, usd) AS
    concat_ws(', ', steps || ' steps', seconds || ' s', tokens || ' tokens', usd || ' USD');

-- What the rounds of a command share: a draw's number, or a secret. NULL for a task without draws.
CREATE MACRO draws_name(draw, secret_id) AS coalesce('secret-' || secret_id, draw::VARCHAR);

-- Such as "2 runs excluded". NULL for none.
CREATE MACRO counted_as(n, noun, what) AS
    CASE WHEN n > 0 THEN n || ' ' || noun || if(n = 1, ' ', 's ') || what END;

-- The rules of fmlbench/ranking.py, under the same names. A property test holds the two together.

-- Sorts a run's steps from best to worst, and the earliest first on a tie. No score comes last.
CREATE MACRO step_order(step, score, goal) AS (-goal_sign(goal) * score, step);

-- The step with the best score, the baseline included. NULL if no step has a score.
CREATE MACRO best_step(step, score, goal) AS
    arg_min(step, step_order(step, score, goal)) FILTER (score IS NOT NULL);

-- The run's result: the best valid step after the baseline, even if the baseline beats it. Only an
-- import has valid steps without a score, and there the first of them is selected.
CREATE MACRO selected_step(step, valid, score, goal) AS
    arg_min(step, step_order(step, score, goal)) FILTER (valid AND step > 0);
