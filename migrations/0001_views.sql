-- Format 1. Applied to a fresh in-memory database each time a store is opened; the sealed files'
-- compacted copies are then laid under `log`. A later format adds a file that replaces views, and
-- rewrites no event.

-- Binding is deferred, so that a query pays only for the views that it uses.

-- The log's columns, so that an empty store answers too. A test holds this list to events.py.
CREATE TABLE journal_log (
    run_id VARCHAR, seq BIGINT, ts TIMESTAMP, elapsed DOUBLE, attempt BIGINT, type VARCHAR,
    version BIGINT, hash VARCHAR, transcript_hash VARCHAR, redacted BOOLEAN, step BIGINT,
    -- runs
    task VARCHAR, agent VARCHAR, metric VARCHAR, goal VARCHAR, origin VARCHAR, study VARCHAR,
    task_version VARCHAR, profile VARCHAR, agent_hash VARCHAR, params VARCHAR, model VARCHAR,
    round BIGINT, seed BIGINT, steps_assigned BIGINT, max_seconds DOUBLE, max_tokens BIGINT,
    max_cost_usd DOUBLE, metric_best DOUBLE, metric_worst DOUBLE, worst_is_baseline BOOLEAN,
    scoring VARCHAR, sandbox VARCHAR, agent_isolation VARCHAR, feedback VARCHAR, settings VARCHAR,
    task_spec VARCHAR, task_files VARCHAR, task_packages VARCHAR, packages VARCHAR,
    hardware VARCHAR, host VARCHAR, stop_reason VARCHAR, error VARCHAR,
    -- steps
    parent_step BIGINT, idea VARCHAR, proposal_hash VARCHAR, rng_position BIGINT, status VARCHAR,
    reason VARCHAR, val_score DOUBLE, test_score DOUBLE, code_hash VARCHAR, unchanged BOOLEAN,
    seconds DOUBLE, feedback_text VARCHAR, split VARCHAR, value DOUBLE,
    -- files
    path VARCHAR, content VARCHAR, change VARCHAR, diff VARCHAR,
    -- commands
    stage VARCHAR, command VARCHAR, exit_code BIGINT, limit_hit VARCHAR, cpu_seconds DOUBLE,
    max_rss_bytes BIGINT, stdout VARCHAR, stderr VARCHAR, dropped_bytes BIGINT,
    -- model calls
    input_tokens BIGINT, cached_input_tokens BIGINT, cache_write_tokens BIGINT,
    output_tokens BIGINT, reasoning_tokens BIGINT, cost_usd DOUBLE, request VARCHAR,
    response VARCHAR, request_hash VARCHAR,
    -- recorded values, transcripts, and notes on other runs
    key VARCHAR, result VARCHAR, kind VARCHAR, about_run VARCHAR
);
CREATE VIEW log WITH (DEFER_BINDING) AS FROM journal_log;

-- The runs whose journal some process holds open for writing.
CREATE TABLE live_runs (run_id VARCHAR);

CREATE TABLE no_embeddings (code_hash VARCHAR, embedder VARCHAR, vector FLOAT[]);
CREATE VIEW cached_embeddings WITH (DEFER_BINDING) AS FROM no_embeddings;
CREATE VIEW embeddings WITH (DEFER_BINDING) AS
FROM cached_embeddings WHERE code_hash IN (SELECT code_hash FROM steps_and_baselines);

CREATE MACRO without_nulls(object) AS map_from_entries(
    list_filter(map_entries(to_json(object)::MAP(VARCHAR, JSON)), lambda e: e.value IS NOT NULL)
)::JSON;

-- An imported event whose time was not recorded has the first moment of 1970.
CREATE MACRO known_time(ts) AS nullif(ts, TIMESTAMP '1970-01-01');

CREATE VIEW typed_log WITH (DEFER_BINDING) AS
SELECT * REPLACE (
    params::JSON AS params, settings::JSON AS settings, request::JSON AS request,
    task_spec::JSON AS task_spec, task_files::JSON AS task_files,
    task_packages::JSON AS task_packages, packages::JSON AS packages, hardware::JSON AS hardware,
    result::JSON AS result
)
FROM log;

CREATE VIEW events WITH (DEFER_BINDING) AS
SELECT
    run_id, seq, ts, type, step,
    without_nulls(struct_pack(*COLUMNS(* EXCLUDE (
        run_id, seq, ts, type, step, elapsed, attempt, version, hash, transcript_hash, redacted
    )))) AS payload,
    elapsed, attempt, version, hash, transcript_hash, redacted
FROM typed_log;

-- The events of the steps that ended or were tested later. What an attempt left half done stays in
-- `events` alone.
CREATE VIEW step_log WITH (DEFER_BINDING) AS
SELECT log.*
FROM log
SEMI JOIN (SELECT run_id, step, attempt FROM log WHERE type IN ('step_ended', 'step_tested'))
    USING (run_id, step, attempt);

CREATE VIEW steps_and_baselines WITH (DEFER_BINDING) AS
SELECT
    run_id, step, started.parent_step, started.idea, ended.status, ended.status = 'ok' AS valid,
    ended.val_score, coalesce(ended.test_score, tested.test_score) AS test_score, ended.code_hash,
    ended.seconds, ended.reason, ended.unchanged, ended.feedback_text AS output,
    known_time(ended.ts) AS ended_at
FROM (FROM log WHERE type = 'step_ended') AS ended
JOIN (FROM log WHERE type = 'step_started') AS started USING (run_id, step, attempt)
LEFT JOIN (
    SELECT run_id, step, arg_min(test_score, seq) AS test_score
    FROM log WHERE type = 'step_tested' GROUP BY ALL
) AS tested USING (run_id, step);

CREATE VIEW steps WITH (DEFER_BINDING) AS FROM steps_and_baselines WHERE step > 0;

CREATE VIEW runs WITH (DEFER_BINDING) AS
WITH latest AS (
    SELECT
        run_id,
        max(elapsed) AS seconds,
        any_value(val_score) FILTER (type = 'step_ended' AND step = 0) AS baseline_val,
        any_value(test_score) FILTER (type = 'step_ended' AND step = 0) AS baseline_test,
        bool_or(sandbox = 'none') AS ever_unconfined,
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
    s.max_seconds, s.max_tokens, s.max_cost_usd, ended.error, s.hardware::JSON AS hardware
FROM (FROM log WHERE type = 'run_started') AS s
JOIN latest USING (run_id)
LEFT JOIN (SELECT run_id AS ended_id, * EXCLUDE (run_id) FROM log WHERE type = 'run_ended') AS ended
    ON ended_id = run_id AND ended.seq = latest.seq;

CREATE VIEW edits WITH (DEFER_BINDING) AS
SELECT run_id, step, path, change, diff, content FROM step_log WHERE type = 'file_edited';

CREATE VIEW baseline_files WITH (DEFER_BINDING) AS
SELECT run_id, path, content FROM step_log WHERE type = 'baseline_file';

CREATE VIEW commands WITH (DEFER_BINDING) AS
SELECT
    run_id, step, stage, command, exit_code, coalesce(limit_hit = 'timeout', false) AS timed_out,
    seconds, cpu_seconds, max_rss_bytes, stdout, stderr, limit_hit, dropped_bytes, seq
FROM step_log
WHERE type = 'command_ran';

CREATE VIEW llm_calls WITH (DEFER_BINDING) AS
SELECT
    run_id, step, model, input_tokens, cached_input_tokens, output_tokens, reasoning_tokens,
    cost_usd, request::JSON AS request, response, cache_write_tokens, seconds, reason, seq
FROM log
WHERE type = 'model_called';

CREATE VIEW transcripts WITH (DEFER_BINDING) AS
SELECT run_id, seq, step, kind, command, exit_code, response AS text, result::JSON AS details
FROM log
WHERE type = 'agent_acted';

CREATE VIEW scores WITH (DEFER_BINDING) AS
SELECT run_id, step, split, metric, value FROM step_log WHERE type = 'scored';

CREATE VIEW seed_scores WITH (DEFER_BINDING) AS
SELECT
    run_id AS log_id, about_run AS run_id, step, task, task_version, profile, seed, status,
    val_score, test_score, seconds, ts
FROM log
WHERE type = 'seed_measured';

CREATE VIEW labels WITH (DEFER_BINDING) AS
SELECT run_id AS log_id, about_run AS run_id, step, model, metric, value, reason, ts
FROM log
WHERE type = 'step_labelled';

-- +1 where more is better, and -1 where less is.
CREATE MACRO goal_sign(goal) AS if(goal = 'max', 1, -1);

-- The sum, or NULL if any term is unknown.
CREATE MACRO known_sum(term) AS if(count(term) = count(*), sum(term), NULL);
