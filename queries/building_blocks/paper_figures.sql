-- The per-task figures of both FML-bench papers, under the official task names.
--
-- 2025: "FML-bench: Benchmarking Machine Learning Agents for Scientific Research",
--   arXiv 2510.10472v2. value: Table 2, Performance of the best of 3 rounds. diversity: Table 9,
--   that round's Exploration Diversity.
-- 2026: "FML-bench: A Controlled Study of AI Research Agent Strategies from the Perspective of
--   Search Dynamics", arXiv 2605.17373v2. value, plus_minus: Table 2, normalised improvement as the
--   mean of 3 rounds.
-- Both were transcribed from text conversions of the papers.
WITH tables_2025 (task, paper_task, goal, baseline, performance, diversity) AS (VALUES
    ('Generalization_domainbed', 'Generalization', 'max', 0.2254,
        [0.5036, 0.3252, 0.2254, 0.2254, 0.5036], [39.32, 18.60, 4.36, 48.23, 19.50]),
    ('Data_Efficiency_easyfsl', 'Data Efficiency', 'max', 0.6547,
        [0.7689, 0.8231, 0.6547, 0.6547, 0.6571], [28.18, 20.19, 18.03, 10.92, 10.08]),
    ('Representation_Learning_lightly', 'Representation Learning', 'max', 0.7562,
        [0.7796, 0.8597, 0.8469, 0.8466, 0.7725], [15.28, 11.55, 18.91, 9.71, 5.30]),
    ('Continual_Learning_continual_learning', 'Continual Learning', 'max', 0.2710,
        [0.4281, 0.7808, 0.4369, 0.3658, 0.2337], [18.86, 24.83, 36.72, 18.80, 2.71]),
    ('Causality_causalml', 'Causality', 'min', 1.1445,
        [1.0063, 0.9925, 0.9683, 0.9549, 0.9840], [24.03, 21.37, 38.61, 11.65, 6.43]),
    ('Robustness_and_Reliability_art', 'Robustness and Reliability', 'max', 0.4848,
        [0.9311, 0.9205, 0.9174, 0.9633, 0.8921], [45.44, 24.04, 43.03, 21.23, 16.19]),
    ('Privacy_privacymeter', 'Privacy', 'min', 0.8114,
        [0.4908, 0.1750, 0.4882, 0.4814, 0.4892], [29.66, 21.17, 33.16, 13.67, 5.97]),
    ('Fairness_and_Bias_aif360', 'Fairness and Bias', 'min', 0.3787,
        [0.0603, 0.1002, 0.0385, 0.0917, 0.3787], [26.88, 25.14, 35.97, 13.10, 3.84])
),
table_2026 (task, paper_task, mean, plus_minus) AS (VALUES
    ('Generalization_domainbed', 'DomainBed-CM',
        [0.071, 0.245, 0.231, 0.165, 0.067, 0.242], [0.041, 0.182, 0.198, 0.211, 0.053, 0.200]),
    ('Generalization_domainbed_officehome', 'DomainBed-OH',
        [0.006, 0.014, 0.011, 0.012, 0.005, 0.013], [0.004, 0.003, 0.005, 0.002, 0.004, 0.005]),
    ('Data_Efficiency_easyfsl', 'EasyFSL',
        [0.013, 0.034, 0.030, 0.063, 0.032, 0.046], [0.020, 0.017, 0.046, 0.025, 0.028, 0.028]),
    ('Data_Efficiency_usb', 'USB',
        [0.040, 0.039, 0.029, 0.019, 0.048, 0.067], [0.011, 0.008, 0.008, 0.005, 0.029, 0.012]),
    ('Representation_Learning_lightly', 'Lightly',
        [0.020, 0.019, 0.044, 0.000, 0.069, 0.043], [0.025, 0.016, 0.023, 0.000, 0.029, 0.012]),
    ('Representation_Learning_solo_learn', 'Solo-learn',
        [0.076, 0.113, 0.069, 0.066, 0.003, 0.093], [0.018, 0.004, 0.025, 0.034, 0.003, 0.005]),
    ('Continual_Learning_continual_learning', 'Cont.-Learn.',
        [0.048, 0.349, 0.113, 0.072, 0.375, 0.164], [0.011, 0.339, 0.163, 0.124, 0.230, 0.089]),
    ('Continual_Learning_pycil', 'PyCIL',
        [0.030, 0.064, 0.056, 0.020, 0.026, 0.037], [0.025, 0.004, 0.005, 0.007, 0.007, 0.021]),
    ('Causality_causalml', 'CausalML',
        [0.020, 0.040, 0.023, 0.033, 0.007, 0.014], [0.006, 0.068, 0.024, 0.057, 0.012, 0.024]),
    ('Causality_gcastle', 'gCastle',
        [0.014, 0.066, 0.127, 0.145, 0.127, 0.169], [0.014, 0.114, 0.207, 0.045, 0.143, 0.146]),
    ('Robustness_and_Reliability_art', 'ART',
        [0.429, 0.395, 0.447, 0.303, 0.448, 0.459], [0.026, 0.026, 0.035, 0.127, 0.032, 0.011]),
    ('Robustness_openood', 'OpenOOD',
        [0.023, 0.039, 0.012, 0.021, 0.057, 0.006], [0.033, 0.017, 0.020, 0.002, 0.013, 0.011]),
    ('Privacy_privacymeter', 'PrivacyMeter',
        [0.008, 0.482, 0.530, 0.011, 0.575, 0.032], [0.014, 0.068, 0.018, 0.020, 0.025, 0.056]),
    ('Privacy_opacus', 'Opacus',
        [0.000, 0.000, 0.006, 0.000, 0.054, 0.003], [0.000, 0.000, 0.010, 0.000, 0.017, 0.003]),
    ('Fairness_and_Bias_aif360', 'AIF360',
        [0.208, 0.218, 0.231, 0.136, 0.218, 0.156], [0.028, 0.031, 0.005, 0.120, 0.016, 0.135]),
    ('Fairness_fairlearn', 'Fairlearn',
        [0.170, 0.173, 0.162, 0.152, 0.170, 0.173], [0.005, 0.000, 0.003, 0.002, 0.001, 0.000]),
    ('Unlearning_open_unlearning', 'Unlearning',
        [0.968, 0.944, 0.831, 0.921, 0.896, 0.794], [0.004, 0.016, 0.142, 0.045, 0.094, 0.039]),
    ('Federated_Learning_PFLlib', 'PFLlib',
        [0.236, 0.236, 0.250, 0.234, 0.277, 0.201], [0.018, 0.013, 0.007, 0.042, 0.053, 0.005])
)
SELECT
    '2025' AS paper, task, paper_task,
    unnest(['TheAIScientist', 'TheAIScientist', 'AIDE', 'AIDE', 'Claude Code']) AS agent,
    unnest(['GPT-5', 'Gemini-2.5-Pro', 'GPT-5', 'Gemini-2.5-Pro', 'Opus-4.1']) AS model,
    'performance' AS measure, goal, unnest(performance)::DOUBLE AS value,
    NULL::DOUBLE AS plus_minus, baseline::DOUBLE AS baseline, unnest(diversity)::DOUBLE AS diversity,
    'arXiv 2510.10472v2, Tables 2 and 9' AS source
FROM tables_2025
UNION ALL
SELECT
    '2026', task, paper_task,
    unnest(['TAS v1', 'TAS v2', 'AIDE', 'AIRA', 'Autoresearch', 'OpenEvolve']), NULL,
    'normalized_improvement', 'max', unnest(mean)::DOUBLE, unnest(plus_minus)::DOUBLE, NULL, NULL,
    'arXiv 2605.17373v2, Table 2'
FROM table_2026
