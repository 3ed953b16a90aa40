-- How widely each run's methods ranged, whatever the padding. It needs no model.
--
-- substantive_diversity: the mean over pairs of valid steps of log2(1 + m) + 0.1 c / (c + 10),
--   where m nodes of syntax and c constants differ between them. Comments, docstrings, layout,
--   annotations, logging, local names and code that nothing refers to are left out. A run that
--   only tunes constants stays below 0.1. One valid step gives 0.
SELECT
    run_id, task, profile, agent, model,
    (code_figures(run_id)::JSON ->> 'diversity')::DOUBLE AS substantive_diversity
FROM runs
ORDER BY task, agent, model, seed, started_at
