"""OpenEvolve: a population on islands, with an archive of the best and migration."""

from collections.abc import Mapping
from itertools import count, cycle
from typing import Any

from fmlbench.agents.lineage import failures, ranked
from fmlbench.agents.proposer import PROMPT_DEFAULTS, Proposer
from fmlbench.agents.proposer.core import Proposal
from fmlbench.agents.proposer.prompting import figure
from fmlbench.agents.shared.feature_grid import FeatureGrid
from fmlbench.agents.shared.islands import Island, migrate
from fmlbench.agents.shared.settings import check_strategy
from fmlbench.errors import InputError
from fmlbench.lab.lab import Lab
from fmlbench.lab.options import RunOptions
from fmlbench.lab.types import Step
from fmlbench.ranking import goal_sign

REVISION = 2
DEFAULTS: dict[str, Any] = {
    "num_islands": 3,
    "exploration_prob": 0.2,  # the parent is any member
    "exploitation_prob": 0.7,  # it is from the archive; otherwise it is drawn by fitness
    "archive_size": 30,
    "debug_prob": 0.3,
    "max_debug_depth": 2,
    "migration_interval": 10,  # generations
    "migration_rate": 0.1,
    "feature_bins": 5,
    **PROMPT_DEFAULTS,
}
RECENT, TOP, INSPIRATIONS = 8, 3, 3


def check(options: RunOptions) -> None:
    check_strategy(options, ["num_islands", "archive_size", "migration_interval", "feature_bins"])
    params: Mapping[str, Any] = DEFAULTS | options.params
    if params["exploration_prob"] + params["exploitation_prob"] > 1 + 1e-9:
        raise InputError("exploration_prob and exploitation_prob may add up to 1 at most.")


def search(lab: Lab) -> None:
    params = DEFAULTS | lab.params
    proposer, grid = Proposer(lab, review=True), FeatureGrid(params["feature_bins"])
    islands = [Island(f"island {n + 1}", [lab.baseline]) for n in range(params["num_islands"])]
    grid.add(lab.baseline)
    for island, inherited in zip(cycle(islands), lab.steps):
        island.natives.append(inherited)
        grid.add(inherited)
    for generation in count(1):
        if not lab.steps_left:
            return
        proposals = (_breed(proposer, each, grid, params) for each in islands[: lab.steps_left])
        for island, child in zip(islands, proposer.take(proposals), strict=False):
            island.natives.append(child)
            grid.add(child)
        if generation % params["migration_interval"] == 0:
            migrate(lab, islands, params["migration_rate"])


def _breed(
    proposer: Proposer, island: Island, grid: FeatureGrid, params: Mapping[str, Any]
) -> Proposal:
    """Propose an island's next child: a repair or a mutation."""
    lab, members = proposer.lab, island.members
    parent = _parent(lab, members, params)
    attempts = failures(parent)
    if 0 < len(attempts) <= params["max_debug_depth"] and lab.rng.random() < params["debug_prob"]:
        return proposer.propose("debug", parent, f"{island.name}, debug", attempts=attempts)
    best, recent = ranked(lab, members), island.natives[1:][-RECENT:]
    top, inspirations = best[:TOP][::-1], _inspirations(lab, members, parent, grid)[::-1]
    return proposer.propose(
        "evolve",
        parent,
        f"{island.name}, mutate",
        recent=recent,
        top=_without_repeats(top, recent),
        inspirations=_without_repeats(inspirations, [*recent, *top]),
        leader=next(iter(best), lab.baseline),
        cell=grid.cell(parent),
        bins=params["feature_bins"],
    )


def _without_repeats(steps: list[Step], above: list[Step]) -> list[Step | str]:
    """Give only the number and score of each step that the prompt has described already."""
    return [f"Step {s.number} ({figure(s.score)}), as above" if s in above else s for s in steps]


def _parent(lab: Lab, members: list[Step], params: Mapping[str, Any]) -> Step:
    """Draw a parent: any member, one from the archive, or one in proportion to its fitness."""
    draw = lab.rng.random()
    archive = ranked(lab, [lab.baseline, *lab.steps])[: params["archive_size"]]
    if draw < params["exploration_prob"] or not archive:
        return lab.rng.choice(members)
    if draw < params["exploration_prob"] + params["exploitation_prob"]:
        return lab.rng.choice([step for step in members if step in archive] or archive)
    scores = [step.score for step in members if step.score is not None] or [0]
    sign = goal_sign(lab.task.goal)
    mirror = 0 if sign > 0 else max(scores) + min(scores)  # where less is better, swap the ends
    fitness = [0 if step.score is None else mirror + sign * step.score for step in members]
    return lab.rng.choices(members, [max(each, 0.001) for each in fitness])[0]


def _inspirations(lab: Lab, members: list[Step], parent: Step, grid: FeatureGrid) -> list[Step]:
    """Choose steps to show: the island's best, the best of cells near the parent's, then any."""
    others = [step for step in members if step is not parent]
    best, (x, y) = ranked(lab, others), grid.cell(parent)
    occupants = {grid.cell(step): step for step in reversed(best)}
    near = [step for (a, b), step in occupants.items() if max(abs(a - x), abs(b - y)) <= 2]
    shuffled = [step for group in (near, others) for step in lab.rng.sample(group, len(group))]
    return list(dict.fromkeys([*best[:1], *shuffled]))[:INSPIRATIONS]
