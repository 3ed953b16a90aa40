"""Finds the tunable numbers in Python code and in files of settings, and moves them sensibly."""

import ast
import math
import random
import re
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

Number = int | float

# Numbers under these names are structure, bookkeeping or luck, and no part of the method.
_NOT_TUNABLE = re.compile(
    r"(^|_)(axis|axes|dim|dims|ndim|shape|size_?hint|index|idx|seed|state|verbose|verbosity|version"
    r"|device|workers|jobs|decimals|digits|indent|precision|stacklevel)$"
)
_SIZE_OF_A_LAYER = re.compile(r"(hidden|embed\w*|latent|feature|proj\w*|model|out\w*)_dims?$")
_TUNING_WORD = re.compile(
    r"(^|_)(lr|rate|weight|decay|epochs?|batch|hidden|units|layers|width|depth|dropout|prob|momentum"
    r"|temperature|alpha|beta|gamma|lambda|lam|k|steps|iterations|iters?|scale|strength|reg\w*"
    r"|threshold|margin|neighbou?rs|noise|smoothing)(_|\d|$)"
)
_NOT_TUNABLE_CALLS = re.compile(
    r"(^|_)(print|seed|default_rng|RandomState|Random|exit|reshape|view|permute|transpose|squeeze"
    r"|unsqueeze|flatten|round|format|log|info|debug|warn|warning|shape|size|zeros|ones|randint)$"
)
_SETTINGS_FILES = (".yaml", ".yml", ".json", ".toml", ".cfg", ".ini", ".gin")
_SETTING = re.compile(
    rb"""#.*|(?<![\w.-])(?:[\w-]+\.)*(?P<name>[A-Za-z_][\w-]*)["']?[ \t]*[:=][ \t]*-?"""
    rb"""(?P<number>(?:0|[1-9]\d{0,14})(?:\.\d*)?(?:[eE]-?\d\d?)?)(?=[ \t]*(?:[,}#\r]|$))"""
    rb"""|"[^"\n]*"(?![ \t]*[:=])""",  # comments and strings match, and so are passed over
    re.MULTILINE,
)
_OF_A_RUNNER = re.compile(
    r"(^|_)(log|logging|save|eval|print|timeout|port|devices|gpus|nodes)(_|$)"
)
_LINE_END = re.compile(rb"\r\n|\r|\n")


@dataclass(frozen=True)
class Constant:
    """A numeric literal in a file."""

    path: str
    line: int
    start: int  # byte offsets in the file
    end: int
    name: str
    value: Number
    weight: float  # how likely it is to be a hyper-parameter


@dataclass(frozen=True)
class Move:
    """A new value for a constant."""

    constant: Constant
    value: Number

    def __str__(self) -> str:
        old = self.constant
        place = f"{old.path.rpartition('/')[2]}:{old.line}"
        return f"{old.name or place} {old.value!r} -> {self.value!r}"


def find_constants(files: Mapping[str, str]) -> list[Constant]:
    """Return the numbers that look like hyper-parameters, or every number if none does.

    Files of settings, such as Hydra's, count only if the Python files have no number.
    """
    found = [each for path, text in sorted(files.items()) for each in _constants_in(path, text)]
    if not found:
        found = [each for path, text in sorted(files.items()) for each in _settings_in(path, text)]
    return [constant for constant in found if constant.weight >= 1] or found


def draw_moves(
    constants: list[Constant], count: int, scale: float, rng: random.Random
) -> list[Move]:
    """Draw up to `count` different constants by weight, and move each by up to `scale` times."""
    left = list(constants)
    moves: list[Move] = []
    while left and len(moves) < count:
        chosen = rng.choices(left, [constant.weight for constant in left])[0]
        left.remove(chosen)
        moves.append(Move(chosen, _moved(chosen, scale, rng)))
    return moves


def apply_moves(files: Mapping[str, str], moves: list[Move]) -> dict[str, str]:
    """Return the files that the moves change, with every other byte as it was."""
    changed: dict[str, bytes] = {}
    for move in sorted(moves, key=lambda move: -move.constant.start):
        old = move.constant
        text = changed.get(old.path) or files[old.path].encode()
        written = repr(move.value)
        if not old.path.endswith(".py") and "." not in written:  # to YAML, 1e-05 is text
            written = written.replace("e", ".0e")
        changed[old.path] = text[: old.start] + written.encode() + text[old.end :]
    return {path: text.decode() for path, text in changed.items()}


def _moved(constant: Constant, scale: float, rng: random.Random) -> Number:
    """Move a value on a log scale. An integer stays positive, and a fraction a fraction."""
    value = constant.value
    factor = math.exp(rng.choice((-1, 1)) * rng.uniform(0.15, 1) * math.log(scale))
    if isinstance(value, int):
        moved = max(1, round(value * factor))
        return moved if moved != value else value + (-1 if factor < 1 and value > 1 else 1)
    if value == 0:
        return float(f"{0.01 * factor:.3g}")
    if 0.5 <= value < 1:  # a momentum or a keep rate: what matters is its distance from 1
        odds = value / (1 - value) * factor
        return round(1 - float(f"{1 / (1 + odds):.3g}"), 12)
    moved_float = float(f"{value * factor:.3g}")
    return min(moved_float, 0.95) if value < 1 else moved_float


@lru_cache(maxsize=64)
def _constants_in(path: str, text: str) -> tuple[Constant, ...]:
    """Return every number in a Python file, in order. A file that does not parse has none."""
    if not path.endswith(".py"):
        return ()
    code = text.removeprefix("\ufeff")
    try:
        with warnings.catch_warnings(action="ignore"):
            numbers = list(_numbers(ast.parse(code), "", 1))
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # the last two by deep nesting
        return ()
    data = text.encode()
    line_starts = [len(data) - len(code.encode()), *(end.end() for end in _LINE_END.finditer(data))]
    found = []
    for node, name, weight in numbers:
        assert isinstance(node.value, int | float)
        assert node.end_col_offset is not None
        line = line_starts[node.lineno - 1]
        span = line + node.col_offset, line + node.end_col_offset
        found.append(Constant(path, node.lineno, *span, name, node.value, weight))
    return tuple(sorted(found, key=lambda constant: constant.start))


def _settings_in(path: str, text: str) -> Iterator[Constant]:
    """Yield each number that a file of settings binds to a name."""
    data = text.encode() if path.endswith(_SETTINGS_FILES) else b""
    line, counted = 1, 0
    for found in (each for each in _SETTING.finditer(data) if each["number"]):
        line, counted = line + data.count(b"\n", counted, found.start()), found.start()
        name, number = found["name"].decode(), found["number"]
        value = int(number) if number.isdigit() else float(number)
        plain = name.lower().replace("-", "_")
        aside = _names_structure(plain) or _OF_A_RUNNER.search(plain)
        weight = _weight(value, name) * (0.01 if aside else 1)
        yield Constant(path, line, *found.span("number"), name, value, weight)


def _numbers(node: ast.AST, name: str, weight: float) -> Iterator[tuple[ast.Constant, str, float]]:
    """Yield each numeric literal, with the name that it is bound to and its weight."""
    if isinstance(node, ast.Constant):
        if type(node.value) in (int, float) and abs(node.value) < 1e15:  # type: ignore[arg-type]
            yield node, name, _weight(node.value, name) * weight  # type: ignore[arg-type]
    elif not isinstance(node, ast.JoinedStr | ast.Assert | ast.Raise | ast.pattern):
        for child, bound_to, factor in _children(node):
            inherited = name if isinstance(node, ast.UnaryOp) else ""
            yield from _numbers(child, bound_to or inherited, weight * factor)


def _children(node: ast.AST) -> Iterator[tuple[ast.AST, str, float]]:
    """Yield each child node, with the name that it is bound to and a factor for its weight."""
    names: dict[ast.AST | None, str] = {}
    match node:
        case ast.Assign(targets=[target, *_]) | ast.AnnAssign(target=target):
            names[node.value] = _name_of(target)
        case ast.keyword(arg=str(argument)):
            names[node.value] = argument
        case ast.arguments():
            positional = reversed([*node.posonlyargs, *node.args])
            pairs = zip(reversed(node.defaults), positional, strict=False)
            keyword_only = zip(node.kw_defaults, node.kwonlyargs, strict=True)
            names = {default: argument.arg for default, argument in [*pairs, *keyword_only]}
        case ast.Dict():
            names = {
                value: _name_of(key) for key, value in zip(node.keys, node.values, strict=True)
            }
    for child in ast.iter_child_nodes(node):
        name = names.get(child, "")
        yield child, name, 0.01 if _is_structure(node, child, name.lower()) else 1


def _is_structure(node: ast.AST, child: ast.AST, name: str) -> bool:
    """Tell whether the numbers in `child` are indices, shapes or seeds, and so not for tuning."""
    match node:
        case ast.Subscript():
            return child is node.slice
        case ast.BinOp(op=ast.Mod() | ast.Pow()) | ast.Compare(ops=[ast.Eq() | ast.NotEq()]):
            return True
        case ast.Call(func=function) if _NOT_TUNABLE_CALLS.search(_name_of(function)):
            return True
        case ast.Call() if isinstance(child, ast.List | ast.Tuple):  # mostly a shape
            return True
    return _names_structure(name)


def _names_structure(name: str) -> bool:
    return bool(_NOT_TUNABLE.search(name)) and not _SIZE_OF_A_LAYER.search(name)


def _name_of(node: ast.AST | None) -> str:
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name) | ast.Constant(value=str(name)):
            return name
    return ""


def _weight(value: Number, name: str) -> float:
    """Judge from its value and its name how likely a number is to be a hyper-parameter."""
    tuning = _TUNING_WORD.search(name.lower())
    if value in (0, 1):  # mostly counters, flags and identities
        return 4 if name.isupper() or (tuning and value == 1 and "prob" not in name) else 0.1
    if tuning or name.isupper():
        return 8
    return 3 if name else 1
