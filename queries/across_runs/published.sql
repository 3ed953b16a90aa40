-- Both papers' figures, and beside them this store's runs on the same official tasks.
--
-- The papers' rows come from `paper_figures`, and source cites each. Runs appear only under an
--   official task's name, as `import fml` and `task import` give it; the built-in tasks differ from
--   the official ones, and are never set against these figures. Nothing is ranked.
-- built_in: our task on the same problem, which --task takes too. lite: it is in FML-bench-Lite.
-- value: for 2025, Performance of the best round; for 2026, the mean normalised improvement.
--   Imported scores that are already normalised have no Performance, and so no row for 2025.
--   On Privacy the 2025 paper gives the attack's AUC, and the task now gives |AUC - 0.5|. Such a
--   score is shown with 0.5 added, and note says so.
-- plus_minus: as printed in the paper; for this store's runs, the sample SD over rounds.
-- The 2025 paper's agents saw test scores, and its tasks have changed since: compare baselines.
--
-- Tasks of its own: task, built_in
-- In a terminal: paper, task, built_in, agent, model, value, plus_minus, baseline, source
-- In a paper: paper, task, agent, model, value:4, plus_minus:3, baseline:4, rounds, source
WITH counterparts (task, built_in, lite) AS (VALUES
    ('Causality_causalml', 'causality', false),
    ('Causality_gcastle', 'causal-discovery', false),
    ('Continual_Learning_continual_learning', 'continual-learning', false),
    ('Continual_Learning_pycil', 'class-incremental', true),
    ('Data_Efficiency_easyfsl', 'data-efficiency', false),
    ('Data_Efficiency_usb', 'semi-supervised', true),
    ('Fairness_and_Bias_aif360', 'fairness', false),
    ('Fairness_fairlearn', 'demographic-parity', false),
    ('Federated_Learning_PFLlib', 'federated', false),
    ('Generalization_domainbed', 'generalization', true),
    ('Generalization_domainbed_officehome', 'domain-shift', true),
    ('Privacy_opacus', 'private-training', true),
    ('Privacy_privacymeter', 'privacy', true),
    ('Representation_Learning_lightly', 'representation', false),
    ('Representation_Learning_solo_learn', 'redundancy-reduction', false),
    ('Robustness_and_Reliability_art', 'robustness', true),
    ('Robustness_openood', 'ood-detection', true),
    ('Unlearning_open_unlearning', 'unlearning', false)
),
own AS (
    SELECT
        e.task, e.entry AS agent, e.model, e.profile, e.feedback, e.task_version,
        any_value(r.goal) AS goal,
        bool_or(r.metric = 'normalized_improvement') AS normalised,
        bool_or((e.task, metric_best, metric_worst) = ('Privacy_privacymeter', 0, 0.5)) IS TRUE
            AS auc_gap,
        arg_max(performance, goal_sign(goal) * performance) AS best,
        arg_max(baseline_test, coalesce(goal_sign(goal) * performance, '-inf')) AS baseline,
        avg(normalized_improvement) AS mean,
        stddev_samp(normalized_improvement) AS sd,
        count(*) AS rounds
    FROM entries AS e
    JOIN runs AS r USING (run_id)
    JOIN outcomes AS p USING (run_id)
    WHERE counted
    GROUP BY e.task, e.entry, e.model, e.profile, e.feedback, e.task_version
),
together AS (
    SELECT *, 3 AS rounds FROM paper_figures
    UNION ALL BY NAME
    SELECT
        paper, task, paper_task, agent, model, measure,
        if(paper = '2025', goal, 'max') AS goal,
        if(paper = '2025', best + if(auc_gap, 0.5, 0), mean) AS value,
        if(paper = '2025', NULL, sd) AS plus_minus,
        if(paper = '2025', baseline + if(auc_gap, 0.5, 0), NULL) AS baseline,
        'this store' AS source, rounds, profile, feedback, task_version,
        if(paper = '2025' AND auc_gap, '|AUC - 0.5| is shown as an AUC of at least 0.5', NULL) AS note
    FROM own
    JOIN (SELECT DISTINCT paper, task, paper_task, measure FROM paper_figures) USING (task)
    WHERE NOT (paper = '2025' AND normalised)
)
SELECT * REPLACE (
    if(task = 'Generalization_domainbed_officehome', 'the official task has no object classes', note)
        AS note
)
FROM together
JOIN counterparts USING (task)
WHERE coalesce(list_has_any([task, built_in], getvariable('tasks')::VARCHAR[]), true)
ORDER BY paper, task, source = 'this store', agent, model, profile, feedback, task_version
