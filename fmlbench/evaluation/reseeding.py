"""Makes the seeds that an edit has written into the code follow a fresh seed.

A seed that the edit left alone is part of the task, and may have to match one in a protected file,
as that of a data split does. So only the seeds in which a step and its baseline differ are varied.
"""

from collections import Counter

from fmlbench.diffs import Files
from fmlbench.evaluation.seed_sites import SeedSite, seed_sites
from fmlbench.evaluation.splicing import Splice, spliced

SPAN = 2**20  # a varied seed is less than this far above the fresh one


def reseeded(baseline: Files, step: Files, seed: int) -> tuple[Files, Files]:
    """Return the baseline's files and the step's, as they are to run on this fresh seed.

    On each side the smallest fixed seed becomes the fresh seed itself, so a step that only pins
    another seed runs just as the baseline does. Equal seeds stay equal, and different ones
    different.
    """
    old, new = seed_sites(baseline), seed_sites(step)
    # What the baseline computes is taken to be fresh already, so that runs can share its scores.
    replaced = [site for site in _differing(old, new) if site.value is not None]
    return _varied(baseline, replaced, seed), _varied(step, _differing(new, old), seed)


def has_new_seeds(baseline: Files, step: Files) -> bool:
    """Tell whether `reseeded` changes the step."""
    return bool(_differing(seed_sites(step), seed_sites(baseline)))


def _differing(own: list[SeedSite], other: list[SeedSite]) -> list[SeedSite]:
    """Return the sites that the other side does not have equally often."""

    def identity(site: SeedSite) -> tuple[object, ...]:
        return site.path, site.name, site.source, site.value

    here, there = Counter(map(identity, own)), Counter(map(identity, other))
    return [site for site in own if here[identity(site)] != there[identity(site)]]


def _varied(files: Files, sites: list[SeedSite], seed: int) -> Files:
    least = min((site.value for site in sites if site.value is not None), default=0)
    # The same rule for a seed that is only known at run time. It leaves a fresh one as it is.
    rule = (
        f"lambda s: {seed} + (s - {least}) % {SPAN} "
        f"if s.__class__ is int and s >= 0 and not 0 <= s - {seed} < {SPAN} else s"
    )
    splices: dict[str, list[Splice]] = {site.path: [] for site in sites}
    for site in sites:
        if site.is_number and site.value is not None:
            varied = seed + (site.value - least) % SPAN
            splices[site.path].append(Splice(site.start, site.end, str(varied)))
        else:
            splices[site.path] += site.passed_through(rule)
    return {**files, **{path: spliced(files[path], each) for path, each in splices.items()}}
