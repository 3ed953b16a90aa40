"""Compares versions of a task's editable code by the syntax of the parts that are in use."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fmlbench.analysis.syntax.blocks import Block, Parser
from fmlbench.diffs import Files


@dataclass(frozen=True)
class ParsedCode:
    """One version of the editable files, as blocks of syntax."""

    used: frozenset[Block]
    blocks: Counter[Block]
    unused: dict[str, Block]  # the outermost, each as "class Name in path"
    names: frozenset[str]


class CodeReader:
    """Parses the versions of one run's code, and works out which of their blocks are in use.

    The log holds only editable files, so what protected code calls is inferred from the
    baseline: its files, its public methods, and whatever it defines but does not use itself.
    """

    def __init__(self, baseline: Files) -> None:
        modules = [Parser().read(path, text) for path, text in baseline.items()]
        self._entry_points = _entry_points(modules, _module_words(baseline))
        self._from_scratch = not any(module.kind == "module" for module in modules)
        self._parser = Parser(self._entry_points)

    def read(self, files: Files) -> ParsedCode:
        """Parse one version of the code, and find which of its blocks are in use."""
        modules = {path: self._parser.read(path, text) for path, text in files.items()}
        roots = self._entry_points
        if self._from_scratch:
            roots = _entry_points(list(modules.values()), _module_words(files))
        used = _in_use(modules.values(), roots, _module_words(files), demos=True)
        named: dict[str, tuple[Block, bool]] = {}  # each with whether its container is in use
        for path, module in modules.items():
            named[_describe(module, path)] = module, True
            for outer in module.walk():
                for block in outer.inner:
                    named[_describe(block, path)] = block, outer in used
        return ParsedCode(
            frozenset(used),
            Counter(block for module in modules.values() for block in module.walk()),
            {name: b for name, (b, outermost) in named.items() if outermost and b not in used},
            frozenset(named),
        )


def _describe(block: Block, path: str) -> str:
    return path if block.key[0] == "/" else f"{block.kind} {block.key.lstrip('.')} in {path}"


def _module_words(files: Files) -> set[str]:
    """Return the words through which an import can reach one of these files."""
    return {"", *(part for path in files for part in PurePosixPath(path).with_suffix("").parts)}


def _entry_points(modules: list[Block], own: set[str]) -> set[str]:
    """Return the keys of the blocks that protected code is taken to use."""
    blocks = [block for module in modules for block in module.walk()]
    roots = {module.key for module in modules}
    roots |= {block.key for block in blocks if block.key[0] == "." and block.key[1] != "_"}
    mentioned: set[str] = set()
    for module in modules:
        mentioned |= _keys(module.mentions, own)
        for outer in module.inner:
            for block in outer.walk():
                mentioned |= _keys(block.mentions, own) - {outer.key, block.key}
    roots |= {block.key for block in blocks} - mentioned
    used = _in_use(modules, roots, own, demos=False)
    return roots | {block.key for block in blocks if block not in used}


def _in_use(modules: Iterable[Block], roots: set[str], own: set[str], *, demos: bool) -> set[Block]:
    """Return the blocks that the roots lead to, with `demos` also through a `__main__` block."""
    used: set[Block] = set()
    mentioned, waiting = set(roots), list(modules)
    while found := [block for block in waiting if block.implicit or block.key in mentioned]:
        used.update(found)
        waiting = [block for block in waiting if block not in used]
        for block in found:
            mentioned |= _keys(block.mentions, own)
            if demos:
                mentioned |= _keys(block.demo_mentions, own)
            waiting += block.inner
    return used


def _keys(mentions: set[str], own: set[str]) -> set[str]:
    """Return the keys of the blocks that these mentions may refer to.

    An imported name refers to editable code only if it leads through one of its modules.
    """
    imported = (mention[1:].split(".") for mention in mentions if mention[:1] == "@")
    return mentions.union(*(parts for parts in imported if own.intersection(parts[:-1])))


class Change(NamedTuple):
    """The size of a change, in nodes of syntax and lines of comment."""

    method: int
    other: int


def change(before: ParsedCode, after: ParsedCode) -> Change:
    """Measure how much of the difference between two versions is method, and how much is not."""

    def size(part: str, old: Iterable[Block], new: Iterable[Block]) -> int:
        return sum(map(abs, _difference(part, old, new).values()))

    old, new = _used(before), _used(after)
    method = size("method", old, new)
    if method == 0 and _wiring(before) != _wiring(after):  # the same nodes, put together otherwise
        method = 1
    dropped = before.blocks.keys() - before.used - after.blocks.keys()
    added = after.blocks.keys() - after.used - before.blocks.keys()
    other = size("constants", old, new) + size("remarks", old, new)
    return Change(method, other + size("method", dropped, added))


def newly_unused(before: ParsedCode, after: ParsedCode) -> list[str]:
    """Name the new files, classes and functions that nothing refers to."""
    new = {name: block for name, block in after.unused.items() if name not in before.names}
    return [name for name, block in new.items() if block.kind != "constant"]


def mean_distance(versions: Sequence[ParsedCode]) -> float:
    """Return the mean distance over all pairs of versions.

    The distance is log2(1 + m) + 0.1 c / (c + 10), where m nodes of method and c constants differ.
    So the least change of method outweighs any number of constants.
    """
    if len(versions) < 2:
        return 0.0
    wirings: dict[frozenset[object], int] = {}
    wiring = np.array([wirings.setdefault(_wiring(each), len(wirings)) for each in versions])
    first, second = np.triu_indices(len(versions), 1)
    method = np.maximum(_pairwise("method", versions), wiring[first] != wiring[second])
    constants = _pairwise("constants", versions)
    return float(np.mean(np.log2(1 + method) + 0.1 * constants / (constants + 10)))


def _pairwise(part: str, versions: Sequence[ParsedCode]) -> NDArray[np.float64]:
    """Count, for each pair of versions, the features of this part of `Block` that differ."""
    differences = [_difference(part, _used(versions[0]), _used(each)) for each in versions]
    columns = {feature: n for n, feature in enumerate(set().union(*differences))}
    counts = np.zeros((len(versions), len(columns) + 1))
    for row, difference in zip(counts, differences, strict=True):
        row[[columns[feature] for feature in difference]] = list(difference.values())
    # This is SciPy's `pdist`, which is not worth the memory of its import.
    return np.concatenate([abs(counts[n + 1 :] - row).sum(axis=1) for n, row in enumerate(counts)])


def _used(code: ParsedCode) -> list[Block]:
    return [block for block in code.blocks.elements() if block in code.used]


def _wiring(code: ParsedCode) -> frozenset[object]:
    """Return a value that changes when the nodes in use, or their variables, change order."""
    orders = Counter(hash(tuple(block.wiring)) for block in _used(code) if block.wiring)
    return frozenset(orders.items())


def _difference(part: str, old: Iterable[Block], new: Iterable[Block]) -> dict[str, int]:
    """Return how the count of each feature changes. Only blocks that differ are looked into."""
    before, after = Counter(old), Counter(new)
    total: Counter[str] = Counter()
    for block in (after - before).elements():
        total.update(getattr(block, part))
    for block in (before - after).elements():
        total.subtract(getattr(block, part))
    return {feature: count for feature, count in total.items() if count}
