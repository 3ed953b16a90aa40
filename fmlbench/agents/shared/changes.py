"""A candidate as a vector that needs no model: its count of each token, less the baseline's."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

from fmlbench.diffs import edits_between
from fmlbench.lab.types import Step

Change = dict[str, int]

_TOKEN = re.compile(r"[\d.]*\d\w*|\w+|\S")


def count_tokens(texts: Iterable[str]) -> Counter[str]:
    return Counter(token for text in texts for token in _TOKEN.findall(text))


@lru_cache(maxsize=4096)
def change(baseline: Step, step: Step) -> Change:
    edits = edits_between(baseline.files, step.files)
    counts = count_tokens(text or "" for text in edits.values())
    counts.subtract(count_tokens(baseline.files.get(path, "") for path in edits))
    return {token: count for token, count in counts.items() if count}


def size(vector: Change) -> int:
    return sum(map(abs, vector.values()))


def distance(one: Change, other: Change) -> float:
    """From 0, for the same change, to 1, for changes with nothing in common."""
    apart = sum(abs(one.get(token, 0) - other.get(token, 0)) for token in one.keys() | other.keys())
    return apart and apart / (size(one) + size(other))


def dimension(vectors: Sequence[Change]) -> float:
    """How many directions the changes take: (Σλ)² / Σλ² over their Gram matrix's eigenvalues."""
    gram = [[sum(n * b.get(token, 0) for token, n in a.items()) for b in vectors] for a in vectors]
    trace = sum(row[at] for at, row in enumerate(gram))
    return trace and trace**2 / sum(entry**2 for row in gram for entry in row)
