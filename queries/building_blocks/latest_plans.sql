-- The planned runs of each study's latest plan, which replaces its earlier ones.
FROM planned_runs
QUALIFY log_id = arg_max(log_id, (ts, log_id)) OVER (PARTITION BY study)
