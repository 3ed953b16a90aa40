"""How often the tests cry wolf and the intervals hold the truth, on simulated studies."""

from simulation import comparisons, correlations, leaderboards

from measuring import bench, report

STUDIES = 1000
FALSE_ALARMS = {"at_least": 2, "at_most": 7}
COVERAGE = {"at_least": 92, "at_most": 98}

with bench():
    for agents in (2, 5):
        null = comparisons(STUDIES, gain=1, agents=agents)
        label = f"compare, {agents} equal agents"
        limits = FALSE_ALARMS if agents == 2 else {"at_most": 7}  # Holm errs on the safe side
        report(f"{label}: any pair significant", null["significant"], "%", **limits)
        report(f"{label}: interval covers", null["covered"], "%", **COVERAGE)
    planted = comparisons(STUDIES, gain=2.5)
    label = "compare, one agent 2.5 times the other"
    report(f"{label}: significant", planted["significant"], "%", at_least=80)
    report(f"{label}: interval covers", planted["covered"], "%", at_least=88)

    null = correlations(STUDIES, effect=0)
    label = "correlation, 5 agents that differ, no effect"
    report(f"{label}: adjusted is significant", null["significant"], "%", **FALSE_ALARMS)
    report(f"{label}: any task after Holm", null["any after Holm"], "%", at_most=7)
    report(f"{label}: interval covers", null["holds zero"], "%", **COVERAGE)
    report(f"{label}: unadjusted is significant", null["unadjusted"], "%")
    planted = correlations(STUDIES // 4, effect=0.85)
    label = "correlation, planted 0.85"
    report(f"{label}: adjusted is significant", planted["significant"], "%", at_least=80)

    for sd, limits in [(0.5, {"at_least": 91, "at_most": 98}), (1, {})]:
        for target, covered in leaderboards(STUDIES, sd).items():
            label = f"leaderboard, log SD {sd}: interval covers the mean on {target}"
            report(label, covered, "%", **limits)
