"""Measures a candidate with no model: as its count of each token, less the baseline's."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

from fmlbench.diffs import edits_between
from fmlbench.lab.types import Step

TokenChange = dict[str, int]

_TOKEN = re.compile(r"[\d.]*\d\w*|\w+|\S")


def count_tokens(texts: Iterable[str]) -> Counter[str]:
    return Counter(token for text in texts for token in _TOKEN.findall(text))


@lru_cache(maxsize=4096)
def change(baseline: Step, step: Step) -> TokenChange:
    """Return how much more often each token occurs in the step's code than in the baseline's."""
    edits = edits_between(baseline.files, step.files)
    counts = count_tokens(text or "" for text in edits.values())
    counts.subtract(count_tokens(baseline.files.get(path, "") for path in edits))
    return {token: count for token, count in counts.items() if count}


def size(vector: TokenChange) -> int:
    """Count the tokens that a change adds or removes."""
    return sum(map(abs, vector.values()))


def distance(one: TokenChange, other: TokenChange) -> float:
    """Compare two changes: 0 if they are the same, and 1 if they have nothing in common."""
    apart = sum(abs(one.get(token, 0) - other.get(token, 0)) for token in one.keys() | other.keys())
    return apart / (size(one) + size(other)) if apart else 0


def dimension(vectors: Sequence[TokenChange]) -> float:
    """Count the directions that the changes take: (Σλ)² / Σλ² of their Gram matrix."""
    gram = [[sum(n * b.get(token, 0) for token, n in a.items()) for b in vectors] for a in vectors]
    trace = sum(row[at] for at, row in enumerate(gram))
    return trace**2 / sum(entry**2 for row in gram for entry in row) if trace else 0
