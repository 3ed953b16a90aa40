"""AdaptiveSearch: hill climbing that forks into branches once its progress stalls."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

from fmlbench.agents.lineage import merit
from fmlbench.agents.proposer import PROMPT_DEFAULTS, Proposer
from fmlbench.agents.shared.changes import change, count_tokens, dimension, size
from fmlbench.agents.shared.climbing import Climber
from fmlbench.agents.shared.settings import check_strategy
from fmlbench.lab.lab import Lab
from fmlbench.lab.options import RunOptions

REVISION = 2
DEFAULTS: dict[str, Any] = {
    "window": 50,  # steps over which progress is measured
    "min_slope": 0.0005,  # the share of the metric's range, per step, that counts as a stall
    "max_reach": 0.3,
    "min_dimension": 1.25,
    "max_debug_retries": 3,
    **PROMPT_DEFAULTS,
}
SHARED_ENTRIES = 30
ATTEMPTS_BEFORE_HINTS = 5


def check(options: RunOptions) -> None:
    check_strategy(options, counts=["window"])


def search(lab: Lab) -> None:
    params = DEFAULTS | lab.params
    proposer, retries = Proposer(lab), params["max_debug_retries"]
    trunk = Climber.after(proposer, retries)
    curve: list[float] = []  # the incumbent's merit after each step
    while lab.steps_left and (lab.steps_left <= 3 or not _stalled(lab, curve, params)):
        trunk.step()
        curve.append(merit(lab, trunk.kept[-1]))

    starts = [*reversed(trunk.kept), lab.baseline, lab.baseline][: _branch_count(lab.steps_left)]
    branches = [Climber(proposer, s, retries, f"branch {n}") for n, s in enumerate(starts, 1)]
    entries: list[tuple[Climber, str]] = [(trunk, line) for line in trunk.log]
    for branch in cycle(branches):
        if not lab.steps_left:
            return
        elsewhere = [line for owner, line in entries if owner is not branch][-SHARED_ENTRIES:]
        openings = [] if branch.ideas else [other.ideas[0] for other in branches if other.ideas]
        branch.step(elsewhere, openings, *_hints(lab, branch, params))
        entries.append((branch, branch.log[-1]))


def _branch_count(steps_left: int) -> int:
    if steps_left <= 15:
        return 1
    return 2 if steps_left <= 30 else 3


def _stalled(lab: Lab, curve: list[float], params: Mapping[str, Any]) -> bool:
    """Tell whether the last `window` steps gained too small a share of the metric's range."""
    window, task = params["window"], lab.task
    if len(curve) <= window:
        return False
    span = 0 if task.best is None or task.worst is None else abs(task.best - task.worst)
    gain = (curve[-1] - curve[-1 - window]) / (span or abs(lab.baseline.score or 1))
    return not gain / window > params["min_slope"]  # NaN, where nothing has a score, is a stall


def _hints(lab: Lab, branch: Climber, params: Mapping[str, Any]) -> tuple[bool, bool]:
    """Tell whether a branch that gains little has been too timid, and whether too scattered."""
    if len(branch.attempts) < ATTEMPTS_BEFORE_HINTS:
        return False, False
    keeps = [step in branch.kept for step in branch.attempts]
    vectors = [change(lab.baseline, step) for step in branch.attempts]
    whole = count_tokens(lab.baseline.files[path] for path in lab.task.suggested).total()
    return (
        sum(keeps[-20:]) <= 2 and max(map(size, vectors)) <= params["max_reach"] * whole,
        sum(keeps[-5:]) <= 2 and dimension(vectors) >= params["min_dimension"],
    )
