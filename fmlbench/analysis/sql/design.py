"""States how small a difference a design of tasks and rounds can find."""

import math

from fmlbench.analysis.sql.statistics import student_t_quantile

# The root mean square of the SDs over rounds in the 108 cells of the 2026 paper's Table 2.
PAPER_SPREAD = 0.075


def design_spread(variances: list[float], tasks: int) -> float:
    """Return the SD between the rounds of one entry on one task, pooled over a design's tasks.

    `variances` holds those that are known. The paper's spread stands in for the other tasks.
    """
    return math.sqrt(math.fsum(_filled(variances, tasks)) / tasks)


def smallest_difference(variances: list[float], tasks: int, rounds: int) -> float | None:
    """Return the least difference of two entries that `compare` finds four times in five.

    The result is None where the runs are too few for any outcome to have a p below 0.05.
    """
    if 2 / math.comb(2 * rounds, rounds) ** tasks >= 0.05:
        return None
    spread = design_spread(variances, tasks)
    if spread == 0:
        return 0.0
    # Satterthwaite's rule: where a few tasks hold most of the noise, only their rounds measure it.
    noisy_tasks = (tasks * spread**2) ** 2 / math.fsum(v**2 for v in _filled(variances, tasks))
    df = 2 * noisy_tasks * (rounds - 1) if rounds > 1 else tasks - 1
    errors = student_t_quantile(0.975, df) + student_t_quantile(0.8, df)
    return errors * spread * math.sqrt(2 / (tasks * rounds))


def _filled(variances: list[float], tasks: int) -> list[float]:
    return [*variances, *[PAPER_SPREAD**2] * (tasks - len(variances))]
