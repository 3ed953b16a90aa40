"""Versions of a task's editable code, compared by the syntax of the parts that are in use."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fmlbench.analysis.syntax.blocks import Block, Parser

Files = Mapping[str, str]


@dataclass(frozen=True)
class Program:
    used: frozenset[Block]
    blocks: Counter[Block]
    unused: dict[str, Block]  # the outermost, each as "class Name in path"
    names: frozenset[str]


class Programs:
    """The log holds only editable files, so what protected code calls is inferred from the
    baseline: its files, its public methods, and whatever it defines but does not use itself."""

    def __init__(self, baseline: Files) -> None:
        modules = [Parser().read(path, text) for path, text in baseline.items()]
        self._entry_points = _entry_points(modules, _module_words(baseline))
        self._from_scratch = not any(module.kind == "module" for module in modules)
        self._parser = Parser(self._entry_points)

    def read(self, files: Files) -> Program:
        modules = {path: self._parser.read(path, text) for path, text in files.items()}
        roots = self._entry_points
        if self._from_scratch:
            roots = _entry_points(list(modules.values()), _module_words(files))
        used = _in_use(modules.values(), roots, _module_words(files), demos=True)
        named = {
            _describe(block, path): (block, around is None or around in used)
            for path, module in modules.items()
            for around, block in [(None, module), *((b, i) for b in module.walk() for i in b.inner)]
        }
        return Program(
            frozenset(used),
            Counter(block for module in modules.values() for block in module.walk()),
            {name: b for name, (b, outermost) in named.items() if outermost and b not in used},
            frozenset(named),
        )


def _describe(block: Block, path: str) -> str:
    return path if block.key[0] == "/" else f"{block.kind} {block.key.lstrip('.')} in {path}"


def _module_words(files: Files) -> set[str]:
    return {"", *(part for path in files for part in PurePosixPath(path).with_suffix("").parts)}


def _entry_points(modules: list[Block], own: set[str]) -> set[str]:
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
    used: set[Block] = set()
    mentioned, waiting = set(roots), list(modules)
    while found := [block for block in waiting if block.implicit or block.key in mentioned]:
        used.update(found)
        waiting = [block for block in waiting if block not in used]
        for block in found:
            mentioned |= _keys(
                block.mentions | block.demo_mentions if demos else block.mentions, own
            )
            waiting += block.inner
    return used


def _keys(mentions: set[str], own: set[str]) -> set[str]:
    """An imported name refers to editable code only if it leads through one of its modules."""
    imported = (mention[1:].split(".") for mention in mentions if mention[:1] == "@")
    return mentions.union(*(parts for parts in imported if own.intersection(parts[:-1])))


class Change(NamedTuple):
    """Sizes, in nodes of syntax and lines of comment."""

    method: int
    other: int


def change(before: Program, after: Program) -> Change:
    def size(part: str, old: Iterable[Block], new: Iterable[Block]) -> int:
        return sum(map(abs, _difference(part, old, new).values()))

    old, new = _used(before), _used(after)
    method = size("method", old, new) or int(_wiring(before) != _wiring(after))
    dropped = before.blocks.keys() - before.used - after.blocks.keys()
    added = after.blocks.keys() - after.used - before.blocks.keys()
    other = size("constants", old, new) + size("remarks", old, new)
    return Change(method, other + size("method", dropped, added))


def newly_unused(before: Program, after: Program) -> list[str]:
    new = {name: block for name, block in after.unused.items() if name not in before.names}
    return [name for name, block in new.items() if block.kind != "constant"]


def mean_distance(programs: Sequence[Program]) -> float:
    """Over all pairs, of log2(1 + m) + 0.1 c / (c + 10), where m nodes of method and c constants
    differ. So the least change of method outweighs any number of constants."""
    if len(programs) < 2:
        return 0.0
    wirings: dict[frozenset[object], int] = {}
    wiring = np.array([wirings.setdefault(_wiring(each), len(wirings)) for each in programs])
    first, second = np.triu_indices(len(programs), 1)
    method = np.maximum(_pairwise("method", programs), wiring[first] != wiring[second])
    constants = _pairwise("constants", programs)
    return float(np.mean(np.log2(1 + method) + 0.1 * constants / (constants + 10)))


def _pairwise(part: str, programs: Sequence[Program]) -> NDArray[np.float64]:
    from scipy.spatial.distance import pdist

    differences = [_difference(part, _used(programs[0]), _used(each)) for each in programs]
    columns = {feature: n for n, feature in enumerate(set().union(*differences))}
    counts = np.zeros((len(programs), len(columns) + 1))
    for row, difference in zip(counts, differences, strict=True):
        row[[columns[feature] for feature in difference]] = list(difference.values())
    return np.asarray(pdist(counts, "cityblock"))


def _used(program: Program) -> list[Block]:
    return [block for block in program.blocks.elements() if block in program.used]


def _wiring(program: Program) -> frozenset[object]:
    orders = Counter(hash(tuple(block.wiring)) for block in _used(program) if block.wiring)
    return frozenset(orders.items())


def _difference(part: str, old: Iterable[Block], new: Iterable[Block]) -> dict[str, int]:
    """Only the blocks that differ are counted through."""
    before, after = Counter(old), Counter(new)
    total: Counter[str] = Counter()
    for block in (after - before).elements():
        total.update(getattr(block, part))
    for block in (before - after).elements():
        total.subtract(getattr(block, part))
    return {feature: count for feature, count in total.items() if count}
