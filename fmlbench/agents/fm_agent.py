"""FM Agent, as we read its paper: a varied cold start, then islands sampled by diversity."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import combinations, count
from statistics import fmean
from typing import Any

from fmlbench.agents.lineage import failures, ranked
from fmlbench.agents.proposer import PROMPT_DEFAULTS, Proposer
from fmlbench.agents.proposer.angles import ANGLES
from fmlbench.agents.proposer.core import Proposal, difference
from fmlbench.agents.shared.changes import change, distance
from fmlbench.agents.shared.islands import Island, farthest_first, migrate
from fmlbench.agents.shared.settings import check_strategy
from fmlbench.lab.lab import Lab
from fmlbench.lab.options import RunOptions
from fmlbench.lab.types import Step

REVISION = 2
DEFAULTS: dict[str, Any] = {
    "cold_start": 8,  # drafts
    "guidance": "",  # an expert's advice for them
    "num_islands": 3,
    "num_clusters": 3,  # within an island
    "pressure": 3.0,  # towards the best cluster, on an island as diverse as can be
    "crossover_prob": 0.3,
    "elite_size": 5,
    "migration_interval": 5,  # generations
    "migration_rate": 0.1,
    **PROMPT_DEFAULTS,
}


def check(options: RunOptions) -> None:
    counts = ["cold_start", "num_islands", "num_clusters", "elite_size", "migration_interval"]
    check_strategy(options, counts)


def search(lab: Lab) -> None:
    params = DEFAULTS | lab.params
    proposer = Proposer(lab, review=True)
    draft = partial(proposer.propose, "cold_start", lab.baseline, "cold start")
    while (taken := len(lab.steps)) < params["cold_start"] and lab.steps_left:
        numbers = range(taken, min(params["cold_start"], taken + lab.steps_left))
        angles = [ANGLES[n % len(ANGLES)] for n in numbers]
        proposer.take(draft(angle=angle, guidance=params["guidance"]) for angle in angles)
    groups = _clusters(lab, ranked(lab, lab.steps), params["num_islands"])
    groups += [[lab.baseline]] * (params["num_islands"] - len(groups))
    islands = [Island(f"island {n}", group[::-1]) for n, group in enumerate(groups, start=1)]
    for generation in count(1):
        if not lab.steps_left:
            return
        proposals = (_breed(proposer, island, params) for island in islands[: lab.steps_left])
        for island, child in zip(islands, proposer.take(proposals), strict=False):
            island.natives.append(child)
        if generation % params["migration_interval"] == 0:
            migrate(lab, islands, params["migration_rate"])


def _breed(proposer: Proposer, island: Island, params: Mapping[str, Any]) -> Proposal:
    """Propose an island's next child: a repair, a crossover or a mutation."""
    lab, latest = proposer.lab, island.natives[-1]
    if len(failures(latest)) == 1:  # one repair for each failed child
        return proposer.propose("debug", latest, f"{island.name}, debug", attempts=[latest])
    parent = _sample(lab, ranked(lab, island.members) or [lab.baseline], params)
    elite = ranked(lab, lab.steps)[: params["elite_size"]]
    mates = [step for step in elite if step.files != parent.files]
    if mates and lab.rng.random() < params["crossover_prob"]:
        mate = lab.rng.choice(mates)
        label = f"{island.name}, crossover with step {mate.number}"
        return proposer.propose(
            "crossover", parent, label, mate=mate, diff=difference(parent, mate)
        )
    return proposer.propose("improve", parent, f"{island.name}, mutate", memory=island.members)


def _sample(lab: Lab, best_first: Sequence[Step], params: Mapping[str, Any]) -> Step:
    """Draw a cluster and return its best step.

    A diverse island favours its best cluster, and a uniform island favours none.
    """
    diversity = fmean([_distance(lab, *pair) for pair in combinations(best_first[:20], 2)] or [0])
    clusters = _clusters(lab, best_first, params["num_clusters"])
    weights = [math.exp(-params["pressure"] * diversity * rank) for rank in range(len(clusters))]
    return lab.rng.choices(clusters, weights)[0][0]


def _clusters(lab: Lab, best_first: Sequence[Step], most: int) -> list[list[Step]]:
    """Group steps by how they change the baseline. Groups and their members come best first."""
    apart = partial(_distance, lab)
    centres = farthest_first(best_first, most, apart)
    groups: dict[Step, list[Step]] = {}
    for step in best_first:
        groups.setdefault(min(centres, key=partial(apart, step)), []).append(step)
    return list(groups.values())


def _distance(lab: Lab, one: Step, other: Step) -> float:
    return distance(change(lab.baseline, one), change(lab.baseline, other))
