"""How often the tests cry wolf and the intervals hold the truth, on paper-like simulated studies.

Name parts to run only those: compare leaderboard diversity metrics parameters
"""

import sys
import time

import paper_like

from measuring import bench, report

STUDIES = 1000
FALSE_ALARMS = {"at_least": 3, "at_most": 7}
AFTER_HOLM = {"at_most": 7}  # Holm errs on the safe side
COVERAGE = {"at_least": 92}


def report_all(label, figures, limits):
    """Figures without a limit are there to be read: the older tests, and the known weak spots."""
    for name, value in figures.items():
        report(f"{label}: {name}", value, "" if name == "mean r" else "%", **limits.get(name, {}))


def compare():
    covered = {"these covered": COVERAGE, "further covered": COVERAGE}
    report_all(
        "compare, 2 equal agents",
        paper_like.comparisons(STUDIES),
        covered | {"these tasks": FALSE_ALARMS, "further tasks": FALSE_ALARMS},
    )
    report_all(
        "compare, one agent twice as good",
        paper_like.comparisons(STUDIES, gain=2),
        covered | {"these tasks": {"at_least": 85}},
    )
    report_all(
        "compare, agents that differ by task and are equal over all tasks",
        paper_like.comparisons(STUDIES, equal=False),
        covered | {"further tasks": FALSE_ALARMS},
    )
    report_all(
        "compare, 5 equal agents, any pair after Holm",
        paper_like.comparisons(STUDIES // 4, agents=5),
        {"these tasks": AFTER_HOLM},
    )
    report_all("compare, erratic against steady", paper_like.erratic_against_steady(STUDIES), {})
    report("power: its smallest difference is found", paper_like.promised_power(STUDIES), "%")


def leaderboard():
    report_all(
        "leaderboard, interval covers",
        paper_like.leaderboards(STUDIES),
        {"these tasks": COVERAGE, "further tasks": COVERAGE},
    )
    report("leaderboard, interval covers: rare jackpots", paper_like.jackpots(STUDIES), "%")


def diversity():
    null = {"significant": FALSE_ALARMS, "covered": COVERAGE}
    report_all("diversity_effect, no effect", paper_like.diversity_effects(STUDIES, 0), null)
    report_all(
        "diversity_effect, valid steps raise both",
        paper_like.diversity_effects(STUDIES // 4, 0, through_steps=0.5),
        {"significant": {"at_most": 7}},
    )
    report_all(
        "diversity_effect, r = 0.5",
        paper_like.diversity_effects(STUDIES // 4, 0.5),
        {"significant": {"at_least": 80}, "covered": COVERAGE},
    )
    report_all(
        "diversity_correlation, no effect",
        paper_like.diversity_correlations(STUDIES // 4, 0),
        null | {"any after Holm": AFTER_HOLM},
    )
    six_runs = paper_like.few_runs(STUDIES // 4)
    report("diversity_correlation, Spearman's p on 6 runs", six_runs, "%", **FALSE_ALARMS)


def metrics():
    report_all(
        "metric_correlations, no effect",
        paper_like.metric_correlations(STUDIES // 2),
        {"within": FALSE_ALARMS, "slope": {"at_most": 7}}
        | {"within covered": COVERAGE, "slope covered": COVERAGE},
    )


def parameters():
    report_all(
        "parameter_effect, no effect",
        paper_like.parameter_effects(STUDIES // 2, 0),
        {"significant": FALSE_ALARMS, "covered": COVERAGE},
    )
    report_all(
        "parameter_effect, an effect of 0.05",
        paper_like.parameter_effects(STUDIES // 4, 0.05),
        {"covered": COVERAGE},
    )


with bench():
    for part in (compare, leaderboard, diversity, metrics, parameters):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
    report("All of these", time.process_time(), "CPU s", at_most=300)
